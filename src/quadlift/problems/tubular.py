"""A non-adiabatic tubular reactor: concentration ψ and temperature θ along 0 < s < 1.

    ψ_t = ψ_ss / Pe − ψ_s − R,                        R = Da ψ exp(γ − γ/θ)
    θ_t = θ_ss / Pe − θ_s − β (θ − coolant) + B R

Both obey f_s = Pe (f − 1) at the inlet and f_s = 0 at the outlet. The steady state gives way to
a limit cycle as the Damköhler number Da passes 0.165.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Dataset
from quadlift.errors import OptionError
from quadlift.problems.arguments import output_times

Coolant = Callable[[float], float]

NODES = 99
PECLET, ACTIVATION, COOLING, HEAT_RELEASE = 5.0, 25.0, 2.5, 0.5
OSCILLATING = 0.167


def reactor(
    times: ArrayLike | None = None,
    damkohler: float | Sequence[float] | np.ndarray = OSCILLATING,
    coolant: Coolant | Sequence[Coolant] | None = None,
    start: ArrayLike | None = None,
) -> Dataset:
    """Simulate the reactor. A snapshot is 99 concentrations, then 99 temperatures.

    times: by default 1,201 from 0 to 60.
    damkohler: one number, or a sequence, which gives one run each with the number as its parameter.
    coolant: its temperature (nominally 1) as a function of time, kept as the run's input; or a
        sequence of functions, one a run.
    start: the first snapshot. By default it lies near the unstable steady state at Da = 0.167,
        from where the run spirals out to the limit cycle.
    """
    times = output_times(times, 60, 1201)
    first = _near_steady_state() if start is None else np.asarray(start, float)
    if first.shape != (2 * NODES,):
        raise OptionError(f"start must hold {2 * NODES} values (one snapshot); got shape {first.shape}.")
    numbers = np.ravel(damkohler).astype(float).tolist()
    coolants = [lambda _: 1.0] if coolant is None else [coolant] if callable(coolant) else list(coolant)
    count = max(len(numbers), len(coolants))
    if not {len(numbers), len(coolants)} <= {1, count} - {0}:
        raise OptionError(
            f"Got {len(numbers)} Damköhler numbers and {len(coolants)} coolant functions. "
            "Give one of either, or equally many."
        )
    numbers, coolants = numbers * (count // len(numbers)), coolants * (count // len(coolants))
    return Dataset(
        [_simulate(first, times, *run) for run in zip(numbers, coolants, strict=True)],
        [times] * count,
        inputs=None if coolant is None else [np.array([[wall(t)] for t in times]) for wall in coolants],
        parameters=None if np.ndim(damkohler) == 0 else [np.array([number]) for number in numbers],
    )


def _rate(state: np.ndarray, damkohler: float, coolant: float) -> np.ndarray:
    """Central differences on the inner nodes. `state` is (nodes, 2), which keeps the Jacobian banded."""
    ds = 1 / (NODES + 1)
    inlet = (4 * state[0] - state[1] + 2 * ds * PECLET) / (3 + 2 * ds * PECLET)
    outlet = (4 * state[-1] - state[-2]) / 3
    padded = np.concatenate([inlet[None], state, outlet[None]])
    behind, ahead = padded[:-2], padded[2:]
    rate = (ahead - 2 * state + behind) / (PECLET * ds**2) - (ahead - behind) / (2 * ds)
    concentration, temperature = state.T
    reaction = damkohler * concentration * np.exp(ACTIVATION * (1 - 1 / temperature))
    rate[:, 0] -= reaction
    rate[:, 1] += HEAT_RELEASE * reaction - COOLING * (temperature - coolant)
    return rate


def _simulate(start: np.ndarray, times: np.ndarray, damkohler: float, coolant: Coolant) -> np.ndarray:
    from scipy.integrate import solve_ivp

    solution = solve_ivp(
        lambda t, x: _rate(x.reshape(NODES, 2), damkohler, coolant(t)).ravel(),
        (times[0], times[-1]),
        start.reshape(2, NODES).T.ravel(),
        method="LSODA",
        t_eval=times,
        rtol=1e-10,
        atol=1e-12,
        lband=2,
        uband=2,
    )
    if not solution.success or not np.isfinite(solution.y).all():
        raise OptionError(
            f"The reactor could not be simulated at Damköhler number {damkohler:g}. "
            "Keep the start and the coolant finite, and temperatures near 1."
        )
    return np.hstack([solution.y[0::2].T, solution.y[1::2].T])


def _near_steady_state() -> np.ndarray:
    """The steady state, displaced along its growing mode until the outlet is 0.015 cooler."""

    def rate(x: np.ndarray) -> np.ndarray:
        return _rate(x.reshape(2, NODES).T, OSCILLATING, 1.0).T.ravel()

    state = np.r_[np.linspace(0.9, 0.2, NODES), np.linspace(1.02, 1.16, NODES)]
    for _ in range(8):  # Newton's method, with complex-step derivatives
        jacobian = np.transpose([rate(state + 1e-30j * unit).imag / 1e-30 for unit in np.eye(2 * NODES)])
        state = state - np.linalg.solve(jacobian, rate(state))
    growth, modes = np.linalg.eig(jacobian)
    mode = modes[:, growth.real.argmax()]
    return state - 0.015 * (mode / mode[-1]).real
