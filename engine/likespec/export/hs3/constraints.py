"""Parameters, and their constraint terms as distributions of auxiliary data."""

import math
from collections.abc import Iterable

import numpy as np

from likespec.export.hs3.objects import Objects
from likespec.spec.constraints import LogNormalConstraint, NormalConstraint, PoissonConstraint
from likespec.spec.types import Correlation, Parameter, Spec


def write_constraints(spec: Spec, objects: Objects) -> dict[str, str]:
    """The distribution that constrains each entry of a nuisance."""
    owners = objects.entries
    constraints: dict[str, str] = {}
    for correlation in spec.correlations:
        joint = _multivariate(correlation, [owners[name] for name in correlation.entries], objects)
        constraints |= dict.fromkeys(correlation.entries, joint)
    for name, (parameter, i) in owners.items():
        if getattr(parameter.constraint, "sigma_above", None) is not None:
            objects.findings.refuse(parameter.place, f"the asymmetric constraint term of '{parameter.name}'")
        if name not in constraints and parameter.term:
            constraints[name] = _single(objects.variable(name), parameter, i, objects)
    return constraints


def declare_parameters(objects: Objects) -> list[str]:
    """Those that the file mentions."""
    mentioned = set(objects.mentioned)
    return [
        objects.declare(objects.names[name], p.value[i], p.lower[i], p.upper[i], fixed=p.fixed[i])
        for name, (p, i) in objects.entries.items()
        if name in mentioned
    ]


def _single(name: str, parameter: Parameter, i: int, objects: Objects) -> str:
    label, constraint = f"{name}_constraint", parameter.constraint
    if isinstance(constraint, NormalConstraint):
        datum = objects.auxiliary_datum(name, constraint.mean[i])
        return objects.distribution(label, "gaussian_dist", x=datum, mean=name, sigma=float(constraint.sigma[i]))
    if isinstance(constraint, LogNormalConstraint):
        datum = objects.auxiliary_datum(name, constraint.median[i], lower=0)
        logarithm = objects.function(f"{name}_logarithm", "generic_function", expression=f"log({name})")
        return objects.distribution(label, "lognormal_dist", x=datum, mu=logarithm, sigma=math.log(constraint.kappa[i]))
    if isinstance(constraint, PoissonConstraint):
        datum = objects.auxiliary_datum(name, constraint.observed[i], lower=0)
        mean = objects.function(f"{name}_expected", "product", factors=[name, float(constraint.count[i])])
        return objects.distribution(label, "poisson_dist", x=datum, mean=mean, integer=False)
    objects.findings.refuse(parameter.place, f"the constraint term of '{parameter.name}'")
    return label


def _multivariate(correlation: Correlation, owners: Iterable[tuple[Parameter, int]], objects: Objects) -> str:
    names = [objects.variable(name) for name in correlation.entries]
    means, sigmas = np.transpose(
        [(p.constraint.mean[i], p.constraint.sigma[i]) for p, i in owners if isinstance(p.constraint, NormalConstraint)]
    )
    covariance = correlation.matrix * np.outer(sigmas, sigmas)
    return objects.distribution(
        f"{names[0]}_joint_constraint",
        "multivariate_normal_dist",
        x=[objects.auxiliary_datum(name, mean) for name, mean in zip(names, means, strict=True)],
        mean=names,
        covariances=((covariance + covariance.T) / 2).tolist(),
    )
