"""Parameters, and their pull terms as distributions of auxiliary data."""

import math
from collections.abc import Iterable

import numpy as np

from likespec.export.hs3.objects import Objects
from likespec.spec.types import Correlation, LogNormalPull, NormalPull, Parameter, PoissonPull, Spec


def write_pulls(spec: Spec, objects: Objects) -> dict[str, str]:
    """The distribution that constrains each entry of a nuisance."""
    owners = objects.entries
    constraints: dict[str, str] = {}
    for correlation in spec.correlations:
        joint = _multivariate(correlation, [owners[name] for name in correlation.entries], objects)
        constraints |= dict.fromkeys(correlation.entries, joint)
    for name, (parameter, i) in owners.items():
        if getattr(parameter.pull, "sigma_above", None) is not None:
            objects.findings.refuse(parameter.place, f"the asymmetric pull term of '{parameter.name}'")
        if name not in constraints and isinstance(parameter.pull, NormalPull | LogNormalPull | PoissonPull):
            constraints[name] = _single(objects.variable(name), parameter.pull, i, objects)
    return constraints


def declare_parameters(objects: Objects) -> list[str]:
    """Those that the file mentions."""
    mentioned = set(objects.mentioned)
    return [
        objects.declare(objects.names[name], p.value[i], p.lower[i], p.upper[i], fixed=p.fixed[i])
        for name, (p, i) in objects.entries.items()
        if name in mentioned
    ]


def _single(name: str, pull: NormalPull | LogNormalPull | PoissonPull, i: int, objects: Objects) -> str:
    label = f"{name}_constraint"
    if isinstance(pull, NormalPull):
        datum = objects.auxiliary_datum(name, pull.mean[i])
        return objects.distribution(label, "gaussian_dist", x=datum, mean=name, sigma=float(pull.sigma[i]))
    if isinstance(pull, LogNormalPull):
        datum = objects.auxiliary_datum(name, pull.median[i], lower=0)
        logarithm = objects.function(f"{name}_logarithm", "generic_function", expression=f"log({name})")
        return objects.distribution(label, "lognormal_dist", x=datum, mu=logarithm, sigma=math.log(pull.kappa[i]))
    datum = objects.auxiliary_datum(name, pull.observed[i], lower=0)
    mean = objects.function(f"{name}_expected", "product", factors=[name, float(pull.count[i])])
    return objects.distribution(label, "poisson_dist", x=datum, mean=mean, integer=False)


def _multivariate(correlation: Correlation, owners: Iterable[tuple[Parameter, int]], objects: Objects) -> str:
    names = [objects.variable(name) for name in correlation.entries]
    means, sigmas = np.transpose(
        [(p.pull.mean[i], p.pull.sigma[i]) for p, i in owners if isinstance(p.pull, NormalPull)]
    )
    covariance = correlation.matrix * np.outer(sigmas, sigmas)
    return objects.distribution(
        f"{names[0]}_joint_constraint",
        "multivariate_normal_dist",
        x=[objects.auxiliary_datum(name, mean) for name, mean in zip(names, means, strict=True)],
        mean=names,
        covariances=((covariance + covariance.T) / 2).tolist(),
    )
