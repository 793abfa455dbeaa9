"""Levenberg-Marquardt steps on RK4 windows, over the operators and both networks at once."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from quadlift.training.objective import Candidate, GaussNewton, Objective, Point, fitted_decoder
from quadlift.training.probes import Probes
from quadlift.training.table import Table

_SLOW_GAIN, _SLOW_STEPS = 0.01, 3
_CORRECTIONS = 2


def improve(
    candidate: Candidate, table: Table, span: float, steps: int, random: np.random.Generator
) -> Candidate | None:
    """Up to `steps` steps on windows of this span, or None if the path does not even stay in sight."""
    objective = Objective(candidate, table, span)
    point = objective.at(objective.start, candidate.error**2)
    if not abs(point.latent).max() < min(2 * abs(candidate.latent).max(), 49):
        return None
    damping, slow = candidate.damping, 0
    for _ in range(steps):
        if not (taken := _step(objective, point, damping, random)):
            break
        point, damping, gain = taken
        slow = slow + 1 if gain < _SLOW_GAIN else 0
        if slow == _SLOW_STEPS:
            break
    decoder = fitted_decoder(
        point.decoder.network.hidden, point.latent, table, table.coefficients, point.misfit
    )
    return replace(
        candidate,
        form=point.form,
        encoder=point.encoder.network,
        decoder=decoder.network,
        latent=point.latent,
        error=float(np.sqrt(point.misfit)),
        span=span,
        damping=min(10 * damping, 1.0),
    )


def _step(
    objective: Objective, point: Point, damping: float, random: np.random.Generator
) -> tuple[Point, float, float] | None:
    """A better point, the damping to go on with and the gain over the misfit; None if there is no better."""
    misfit, probes = point.misfit, Probes(point.latent, objective.table.drive, random)
    objective.set_ridges(point, misfit)
    drift = probes.drift(point.form.weights)
    cost, model = objective.cost(point, drift, misfit), GaussNewton(objective, point, probes, drift, misfit)
    gradient, scales = model.gradient(point, drift), objective.scales + abs(model.matrix.diagonal())
    if not np.isfinite(model.matrix).all():
        return None
    for _ in range(10):
        try:
            factor = cho_factor(
                model.matrix + np.diag(damping * scales), overwrite_a=True, check_finite=False
            )
            step = -cho_solve(factor, gradient, check_finite=False)
            promised, gain, best = -step @ (2 * gradient + model.matrix @ step), -np.inf, point
            for corrections in range(_CORRECTIONS + 1):
                trial = objective.at(point.unknowns + step, misfit)
                trial_drift = probes.drift(trial.form.weights)
                if not (trial_gain := cost - objective.cost(trial, trial_drift, misfit)) > gain:
                    break
                gain, best = trial_gain, trial
                if gain > 0.8 * promised or corrections == _CORRECTIONS:
                    break
                # The valley bends. A step back into it with the same Jacobian costs little beside a new one.
                step = step - cho_solve(
                    factor, model.gradient(trial, trial_drift) + damping * scales * step, check_finite=False
                )
        except np.linalg.LinAlgError:
            gain = -np.inf
        if gain > 0:
            return best, damping * max(1 / 5, 1 - (2 * min(gain / promised, 1) - 1) ** 3), gain / misfit
        damping *= 4
    return None
