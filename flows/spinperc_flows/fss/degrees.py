"""How many terms the polynomials f and g get.

They grow from below. Where points bunch at a few values of u, a polynomial of needlessly high
degree swings between the bunches, and its steep flanks then seem to fix the parameters.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from spinperc_flows.fss.curves import Floats
from spinperc_flows.fss.model import Model

HIGHEST_DEGREE = 14
_GAIN = 3  # the fall in χ² that earns a term its place
_LOOK_AHEAD = 4  # terms; an odd function has no use for every second one


def grown(model: Model, parameters: Floats) -> Model:
    """The model with as many more terms of f, and then of g, as lower χ² enough."""
    spare = min(model.dof // 2, _resolved_degree(model, parameters) - model.degree)
    if spare > 0:
        terms = replace(model, degree=model.degree + spare).basis(parameters[None])[0][0]
        more = _useful(model, parameters, terms[:, -spare:])
        if more > 2:  # a slow series: terms too small to show in χ² would still bias ν
            more = min(more + 2, spare)
        model = replace(model, degree=model.degree + more)
    spare = min(model.dof // 3, model.degree + 1 - model.corrections)
    if model.omega and spare > 0:
        most = model.corrections + spare
        terms = replace(model, corrections=most).basis(parameters[None])[0][0]
        more = _useful(model, parameters, terms[:, model.corrections : most])
        model = replace(model, corrections=model.corrections + more)
    return model


def converged(model: Model, parameters: Floats) -> bool:
    """Whether f stopped growing because it had terms enough, not because it could have no more."""
    return model.degree <= 4 or model.degree < _resolved_degree(model, parameters)


def _resolved_degree(model: Model, parameters: Floats) -> int:
    """The highest at which f is known between the points within twice one point's error."""
    u = model.basis(parameters[None])[2][0]
    u = (2 * u - u.min() - u.max()) / (np.ptp(u) or 1)
    degree = min(HIGHEST_DEGREE, len(u) - 1)
    r = np.linalg.qr(chebvander(u, degree), mode="r") + 1e-12 * np.eye(degree + 1)
    orthonormal = chebvander(np.linspace(-0.9, 0.9, 64), degree) @ np.linalg.inv(r)
    return int((np.cumsum(orthonormal**2, axis=1).max(axis=0) <= 4).sum()) - 1


def _useful(model: Model, parameters: Floats, candidates: Floats) -> int:
    """How many leading candidates to add, given that the parameters may move as well."""
    terms = model.basis(parameters[None])[0][0]
    residuals, jacobian = model.linearise(parameters[None], model.curves.y[None])
    q = np.linalg.qr(np.hstack([terms, jacobian[0], candidates]))[0]
    along = q.T @ residuals[0]
    least = ((residuals[0] - q @ along) ** 2).sum() / (model.dof - candidates.shape[1])
    gains = along[-candidates.shape[1] :] ** 2 / max(1, least)
    profit = np.append(0, np.cumsum(gains - _GAIN))
    count = 0
    while more := int(profit[count : count + _LOOK_AHEAD + 1].argmax()):
        count += more
    return count
