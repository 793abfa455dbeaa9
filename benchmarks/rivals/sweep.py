"""Tunes a rival on the test runs: random settings first, then one setting at a time from the best two."""

import random
import warnings
from functools import cache
from itertools import islice
from math import inf

import numpy as np

from benchmarks.measuring import timed, warm_seconds
from benchmarks.problems.problem import Entry
from benchmarks.rivals.space import Space, pod, preparations

DRAWS, CLIMBS = 80, 2
EXACT = 1e-12  # errors below it differ by rounding alone


def enter(problem, rival, draws=DRAWS):
    """The rival's Entry at its best setting, or None where it does not apply."""
    if (own := rival.choices(problem)) is None:
        return None
    warnings.simplefilter("ignore")
    preparing = preparations(problem)
    choices = preparing | own
    prepare = cache(lambda *values: Space(problem, **dict(zip(preparing, values, strict=True))))

    def arguments(values):
        return prepare(*values[: len(preparing)]), dict(zip(own, values[len(preparing) :], strict=True))

    def suits(values):
        space, setting = arguments(values)
        return rival.suits(space, **setting)

    def fit(values):
        space, setting = arguments(values)
        return space, rival.fit(space, **setting)

    def forecasts(space, model):
        starts = [(space.encode(run.flat()[: problem.history]), space.drive(run)) for run in problem.test]
        return [space.decode(model.run(*start)) for start in starts]

    @cache
    def score(values):
        """The error, with ties going to the smaller model."""
        try:
            space, model = fit(values)
            return max(problem.error(forecasts(space, model)), EXACT) * (1 + 1e-4 * model.size)
        except (OverflowError, np.linalg.LinAlgError):
            return inf

    sweep_seconds, best = timed(lambda: _search(list(choices.values()), suits, score, draws))
    sweep = {"sweep_seconds": sweep_seconds, "tried": score.cache_info().currsize}
    if score(best) == inf:
        return Entry(**sweep)
    prepare.cache_clear()
    pod.cache_clear()
    fit_seconds, (space, model) = timed(lambda: fit(best))
    free = [(key, value) for key, value in zip(choices, best, strict=True) if len(choices[key]) > 1]
    return Entry(
        error=problem.error(forecasts(space, model)),
        size=model.size,
        setting=", ".join(f"{key.replace('_', ' ')} {value}" for key, value in free),
        fit_seconds=fit_seconds,
        forecast_seconds=warm_seconds(lambda: forecasts(space, model)),
        shown=forecasts(space, model)[0],
        **sweep,
    )


def _search(axes, suits, score, draws):
    def climb(best):
        before = inf
        while score(best) < 0.95 * before:
            before = score(best)
            for i, axis in enumerate(axes):
                best = min(filter(suits, [(*best[:i], value, *best[i + 1 :]) for value in axis]), key=score)
        return best

    draw = random.Random(0).choice
    points = filter(suits, iter(lambda: tuple(map(draw, axes)), None))
    leaders = sorted(dict.fromkeys(islice(points, draws)), key=score)[:CLIMBS]
    return min(map(climb, leaders), key=score)
