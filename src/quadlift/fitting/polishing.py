"""Fit a law anew to encodings that stay as they are.

The paper's code ends with operator inference on them. That, like its one-step loss, leaves small errors of
growth and period which add up, so the law is then fitted to free runs of rising length.
"""

from functools import partial

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import roll, sensitivities
from quadlift.families.regression import Integrals, roughness
from quadlift.preparation.table import Table

_SHORTEST_SPAN, _SPANS = 2.0, 4  # a third of an oscillation
_RIDGE, _TOLERANCE, _MOST_TRIALS = 1e-6, 1e-8, 30
_LOST = 0.5  # a fit that misses by this much, as under chaos, only draws the paths to their mean
_MOST_UNKNOWNS = 400  # for free runs, whose cost grows with the square of this


def polished(law: Law, table: Table, states: np.ndarray, is_noisy: bool) -> Law:
    """The law that follows the `states` at the table's rows for longest, and does not blow up."""
    spans = np.unique(np.geomspace(min(_SHORTEST_SPAN, table.longest), table.longest, _SPANS))
    spread = np.sqrt(states.var(axis=0).sum())

    def error(law: Law, span: float) -> float:
        misses = _misses(law, table, states, table.windows(span))
        return np.nan_to_num(np.linalg.norm(misses) / spread, nan=np.inf)

    inferred = Integrals(table, states, is_noisy).fit(law).dense(_RIDGE * roughness(law))
    laws = sorted([law, inferred], key=partial(error, span=spans[0]), reverse=True)
    for span in spans if law.free.sum() <= _MOST_UNKNOWNS else ():
        longer = _on_windows(laws[-1], table, states, table.windows(span))
        if error(longer, span) > _LOST:
            break
        laws.append(longer)
    return next((law for law in reversed(laws) if np.isfinite(error(law, spans[-1]))), laws[-1])


def _misses(law: Law, table: Table, states: np.ndarray, restart: np.ndarray) -> np.ndarray:
    path = roll(law, table.steps(restart), states[restart], _TOLERANCE)
    return (np.sqrt(table.share)[:, None] * (path - states)).ravel()


def _on_windows(law: Law, table: Table, states: np.ndarray, restart: np.ndarray) -> Law:
    from scipy.optimize import least_squares

    r, start = states.shape[1], law.unknowns
    misses, prior = (
        partial(_misses, table=table, states=states, restart=restart),
        np.sqrt(_RIDGE) * np.eye(len(start)),
    )

    def residuals(unknowns: np.ndarray) -> np.ndarray:
        return np.r_[misses(law.at(unknowns)), prior @ (unknowns - start)]

    def jacobian(unknowns: np.ndarray) -> np.ndarray:
        slopes = sensitivities(law.at(unknowns), table.steps(restart), states[restart], _TOLERANCE, np.eye(r))
        return np.vstack(
            [(np.sqrt(table.share)[:, None, None] * slopes[:, :, r:]).reshape(-1, len(start)), prior]
        )

    if not np.isfinite(misses(law)).all():
        return law
    return law.at(least_squares(residuals, start, jacobian, max_nfev=_MOST_TRIALS).x)
