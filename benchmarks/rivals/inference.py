"""opinf: operator inference up to cubic terms, in continuous or discrete time, with Tikhonov weights."""

from math import comb

import numpy as np

from benchmarks.rivals.models import Polynomial
from benchmarks.rivals.space import delay_choices

MOST_TERMS = 400  # in one equation


def choices(problem):
    is_forced = problem.train[0].inputs is not None or problem.train[0].parameters is not None
    return {
        "form": ("continuous", "discrete"),
        "delays": delay_choices(problem),
        "degree": (1, 2, 3),
        "bilinear": (False, True) if is_forced else (False,),
        "linear_weight": (1e-10, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1),
        "higher_weight": (1e-10, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100),
    }


def suits(space, form, delays, degree, bilinear, **_):
    states, forcing = space.size * delays, space.forcing_size(delays, form == "discrete")
    terms = comb(states + degree, degree) + forcing * (1 + states * bilinear)
    return terms <= MOST_TERMS and (delays == 1 or form == "discrete")


def fit(space, form, delays, degree, bilinear, linear_weight, higher_weight):
    import opinf

    if form == "discrete":
        kind, (states, targets, forcing) = opinf.models.DiscreteModel, space.steps(delays)
    else:
        kind = opinf.models.ContinuousModel
        states, targets, forcing = map(np.concatenate, (space.paths, space.rates, space.drives))
    # Parameters enter as constant inputs, which makes the constant and linear operators affine in them.
    operators = "cAHG"[: 1 + degree] + "BN"[: 1 + bilinear] * bool(forcing.size)
    powers = _powers(kind(operators).operators, states.shape[1], forcing.shape[1])
    weights = np.where(powers.sum(axis=1) > 1, higher_weight, linear_weight)
    model = kind(operators, solver=opinf.lstsq.TikhonovSolver(weights))
    model.fit(states.T, targets.T, forcing.T if forcing.size else None)
    return Polynomial(space, powers, model.operator_matrix[: space.size], delays * (form == "discrete"))


def _powers(operators, states, forcing):
    """The exponents of opinf's terms in its own order, read off by doubling each variable in turn."""
    probes = 1 + np.eye(states + forcing)
    terms = np.vstack([operator.datablock(probes[:states], probes[states:]) for operator in operators])
    return np.log2(terms).round().astype(int)
