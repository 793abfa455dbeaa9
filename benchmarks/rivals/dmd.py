"""PyDMD: exact, total least squares and optimised DMD; with control and delays; or one for each parameter."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from benchmarks.rivals.models import Linear
from benchmarks.rivals.space import Space, delay_choices, delayed


def choices(problem):
    if problem.train[0].inputs is not None:
        return {"variant": ("control",), "delays": delay_choices(problem), "rank": (-1, 4, 8, 16)}
    optimised = ("optimised", "stable") if len(problem.train) == 1 else ()  # it takes only one run
    return {"variant": ("exact", "total", *optimised)}


def suits(space, variant, **_):
    return variant not in ("optimised", "stable") or space.size <= 24  # past that it takes many seconds


def fit(space, variant, delays=1, rank=-1):
    import pydmd

    if variant == "control":
        stack, forcing = delayed(space.paths[0], delays), space.forcing(space.drives[0], delays)
        model = pydmd.DMDc(svd_rank=rank).fit(stack.T, forcing.T)
        system = Linear(model.operator.as_numpy_array, model.basis.T @ model.B, model.basis[: space.size])
        return _Modes(space, system, model.basis.T, delays)
    if not space.drives[0].size:
        return _decompose(space, space.paths, variant)
    values = [drive[0, 0] for drive in space.drives]
    return _Interpolated(values, [_decompose(space, [path], variant) for path in space.paths])


def _decompose(space, paths, variant):
    import pydmd

    if variant in ("exact", "total"):
        before, after = (np.concatenate([path[rows] for path in paths]).T for rows in np.s_[:-1, 1:])
        model = pydmd.DMD(svd_rank=-1, tlsq_rank=space.size * (variant == "total")).fit(before, after)
        growth = model.eigs
    else:
        model = pydmd.BOPDMD(space.size, eig_constraints={"stable"} if variant == "stable" else None)
        model.fit(paths[0].T, np.arange(len(paths[0]), dtype=float))
        growth = np.exp(model.eigs)
    system = Linear(np.diag(growth), np.zeros((len(growth), space.drives[0].shape[1])), model.modes)
    return _Modes(space, system, np.linalg.pinv(model.modes))


@dataclass(frozen=True)
class _Modes:
    space: Space
    system: Linear
    projection: np.ndarray
    delays: int = 1

    @property
    def size(self):
        return len(self.projection)

    def run(self, past, drive):
        forcing = self.space.forcing(drive[len(past) - self.delays :], self.delays)
        return self.system.outputs(self.projection @ delayed(past, self.delays)[-1], forcing)


class _Interpolated:
    """As in PyDMD's partitioned ParametricDMD, the forecasts at the trained parameters are interpolated."""

    def __init__(self, values, models):
        self._weights, self._models = CubicSpline(values, np.eye(len(values))), models
        self.size = sum(model.size for model in models)

    def run(self, past, drive):
        return np.tensordot(self._weights(drive[0, 0]), [model.run(past, drive) for model in self._models], 1)
