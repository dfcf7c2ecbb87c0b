"""NumPyro's NUTS on pyhf's likelihood, in double precision and compiled as one program."""

import json
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc

from contenders.with_pyhf import build
from models import read_text
from posteriors import share_of_samples
from worker import Answer, Attempt, Attempts


def posterior(model: str, warm_up: int, draws: int) -> Attempts:
    data, pdf = build(json.loads(read_text(model)))
    free = np.flatnonzero(np.logical_not(pdf.config.suggested_fixed()))
    start, (lower, upper) = np.array(pdf.config.suggested_init()), np.array(pdf.config.suggested_bounds())[free].T

    def values(logits: Any) -> Any:
        return lower + (upper - lower) * jax.nn.sigmoid(logits)

    def energy(logits: Any) -> Any:
        log_jacobian = (jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits)).sum()
        return -pdf.logpdf(jnp.asarray(start).at[free].set(values(logits)), data)[0] - log_jacobian

    def chain(key: Any) -> Any:
        begin, step = hmc(energy, algo="NUTS")
        first = jax.scipy.special.logit(jnp.clip((start[free] - lower) / (upper - lower), 1e-3, 1 - 1e-3))
        state = begin(first, warm_up, rng_key=key)
        path = jax.lax.scan(lambda state, _: (moved := step(state), moved.z), state, length=warm_up + draws)[1]
        return values(path[warm_up:])

    def call(program: Any) -> Answer:
        found = np.asarray(program(jax.random.key(1)))
        return {
            "poi": pdf.config.poi_name,
            "draws": {pdf.config.par_names[at]: found[None, :, i] for i, at in enumerate(free)},
        }

    program = jax.jit(chain).lower(jax.random.key(1)).compile()
    yield Attempt("diagonal metric", partial(call, program), share=share_of_samples)
