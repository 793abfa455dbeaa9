"""The Levenberg-Marquardt loop."""

from typing import NamedTuple

import numpy as np

from quadlift.training.candidate import ROUNDING
from quadlift.training.cholesky import Cholesky
from quadlift.training.objective import GaussNewton, Objective, Point
from quadlift.training.probes import Drift, Probes
from quadlift.work import report

CONVERGED, OUT_OF_STEPS = "further steps gained nothing", "it had used its steps"
_SLOW_GAIN, _SLOW_STEPS = 0.01, 3  # of the misfit beyond the noise
_ENOUGH_FOR_NETWORKS = 2e-6  # they are not that good between the rows
_CORRECTIONS = 2
_MOST_TRIES = 10


class Descent(NamedTuple):
    point: Point
    curvature: np.ndarray  # JᵀJ with the priors, at the last step
    damping: float
    stop: str
    trace: tuple[float, ...]


def minimise(
    objective: Objective, point: Point, steps: int, damping: float, noise: float, random: np.random.Generator
) -> Descent:
    trace, slow, learning = [], 0.0, objective.candidate.learning
    for done in range(steps):
        report(done / steps)
        misfit = point.misfit
        for term in point.terms:
            term.solve(misfit)
        probes = (
            Probes(point.path, objective.table.drive, learning.pace, random)
            if learning and learning.drift
            else None
        )
        drift = probes.drift(point.law) if probes else None
        model = GaussNewton(objective, point, probes, drift, misfit)
        point, damping, gain = _step(objective, model, point, probes, drift, damping)
        trace.append(float(np.sqrt(point.misfit)))
        gain /= max(misfit - noise**2, misfit / 20)
        # A gain far under the slow one counts for several slow steps.
        slow = slow + np.log10(10 * _SLOW_GAIN / max(gain, 1e-9)) if gain < _SLOW_GAIN else 0
        if slow >= _SLOW_STEPS or point.misfit < (_ENOUGH_FOR_NETWORKS if learning else 10 * ROUNDING) ** 2:
            return Descent(point, model.matrix, damping, CONVERGED, tuple(trace))
    return Descent(point, model.matrix, damping, OUT_OF_STEPS, tuple(trace))


def _step(
    objective: Objective,
    model: GaussNewton,
    point: Point,
    probes: Probes | None,
    drift: Drift | None,
    damping: float,
) -> tuple[Point, float, float]:
    """A better point if there is one, the damping to go on with, and the gain."""
    misfit = point.misfit
    cost, gradient = objective.cost(point, drift, misfit), model.gradient(point, drift)
    scales = objective.scales + abs(model.matrix.diagonal())
    for _ in range(_MOST_TRIES):
        best, gain = point, 0.0
        try:
            factor = Cholesky(model.matrix + np.diag(damping * scales))
            step = -factor.solve(gradient)
            promised = -step @ (2 * gradient + model.matrix @ step)
            last = -np.inf
            for corrections in range(_CORRECTIONS + 1):
                if not (trial := objective.at(point.unknowns + step, misfit)):
                    break
                drift = probes.drift(trial.law) if probes else None
                if not (found := cost - objective.cost(trial, drift, misfit)) > last:
                    break
                best, gain, last = trial, found, found
                if gain > 0.8 * promised or corrections == _CORRECTIONS:
                    break
                # The valley bends. A step back into it with the same Jacobian costs little beside a new one.
                pull = model.gradient(trial, drift) + damping * scales * step
                step = step - factor.solve(pull)
        except np.linalg.LinAlgError:
            gain = 0.0
        if gain > 0:
            quality = min(gain / promised, 1)
            return best, damping * max(1 / 20 if quality > 0.97 else 1 / 5, 1 - (2 * quality - 1) ** 3), gain
        damping *= 5
    return point, damping, 0.0
