"""An evaluation that keeps enough of the truth and the forecast to draw them."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from quadlift.data import Dataset, Run
from quadlift.errors import OptionError
from quadlift.evaluation import Evaluation, RunScore, evaluate
from quadlift.evaluation.scoring import scored_runs
from quadlift.model import Model
from quadlift.model.history import history_rows
from quadlift.plots.style import spread
from quadlift.plots.views import View, views_of

_MOST_RUNS = 3
_ROWS = {"lines": 4000, "profile": 1500}
_FRAME_PIXELS = 2_700_000  # over all frames, which keeps a page of pure noise near 10 MB
_FEWEST_FRAMES, _MOST_FRAMES = 5, 41
_CLOSE_UP, _CROWDED = 40, 400  # in the model's time unit, about a sixth of an oscillation


class Sample:
    """One view of some `rows` of one run. Values are (rows, *view.cells.shape), and NaN where blank."""

    def __init__(self, view: View, rows: np.ndarray) -> None:
        self.view, self.rows = view, rows
        self._cells, places = np.unique(view.cells, return_inverse=True)
        self._places = places.reshape(view.cells.shape)
        self._values = np.full((2, len(rows), len(self._cells)), np.nan)

    @property
    def truth(self) -> np.ndarray:
        return self._values[0][:, self._places]

    @property
    def forecast(self) -> np.ndarray:
        return self._values[1][:, self._places]

    def forecast_at(self, own_times: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The forecast at another sample's `times`; two models may take histories of different lengths."""
        values = self.forecast[np.minimum(own_times.searchsorted(times), len(own_times) - 1)]
        values[times < own_times[0]] = np.nan
        return values

    def keep(self, block: slice, truth: np.ndarray, forecast: np.ndarray) -> None:
        for kept, values in zip(self._values, (truth, forecast), strict=True):
            first, stop = self.rows.searchsorted([block.start, block.start + len(values)])
            picked = values[np.ix_(self.rows[first:stop] - block.start, self._cells)]
            kept[first:stop] = np.where(self._cells < 0, np.nan, picked)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Made by `compare`. `samples` go by run number, for the few runs that can be drawn."""

    data: Dataset
    evaluation: Evaluation
    samples: dict[int, list[Sample]] = field(repr=False)
    shows_all_fields: bool

    @property
    def model(self) -> Model:
        return self.evaluation.model

    def pick(self, run: int | None, view: int | str = 0) -> tuple[RunScore, Sample]:
        """A run (by default the worst), and a view of it by number or by the start of its name."""
        if run is None:
            run = max(self.samples, key=lambda number: self.evaluation.runs[number].error)
        if run not in self.samples:
            raise OptionError(
                f"Run {run} was not kept for drawing; runs {list(self.samples)} were. "
                f"Pick one of those, or call compare(model, data, runs=[{run}])."
            )
        names = [sample.view.name for sample in self.samples[run]]
        if isinstance(view, str):  # "p" means "p (Pa)" sooner than "phi"
            starting = [number for number, name in enumerate(names) if name.startswith(view)]
            found = sorted(starting, key=lambda number: bool(re.match(r"\w", names[number][len(view) :])))
        else:
            found = [number for number in range(len(names)) if number == view]
        if found:
            return self.evaluation.runs[run], self.samples[run][found[0]]
        raise OptionError(f"There is no view {view!r}. Pick one of {names}, by its name or its number.")


def compare(
    model: Model, data: Dataset, runs: list[int] | None = None, *, progress: bool | None = None
) -> Comparison:
    """Evaluate `model` on `data`, keeping pictures of `runs`: by default the best, median and worst."""
    evaluation, (data, gaps) = None, scored_runs(model, data)
    if not runs and len(data) > _MOST_RUNS:
        evaluation = evaluate(model, data, progress=progress)
        ranked = sorted(evaluation.runs, key=lambda run: run.error)
        runs = [ranked[rank].number for rank in spread(len(ranked), _MOST_RUNS)]
    runs = sorted(set(runs or range(len(data))))
    if not set(runs) <= set(range(len(data))):
        raise OptionError(f"`runs` must be numbers from 0 to {len(data) - 1}, got {runs}.")

    views, complete = views_of(model.layout)
    pixels = len(runs) * sum(view.cells.size for view in views if view.kind == "frames")
    frames = int(np.clip(_FRAME_PIXELS // max(pixels, 1), _FEWEST_FRAMES, _MOST_FRAMES))
    frames -= (frames - 1) % 4  # so that five of them are evenly spaced
    samples = {n: [Sample(view, _rows(model, data[n], view, frames)) for view in views] for n in runs}
    numbers = runs if evaluation else range(len(data))

    def observe(place: int, block: slice, truth: np.ndarray, forecast: np.ndarray) -> None:
        for sample in samples.get(numbers[place], ()):
            sample.keep(block, truth, forecast)

    drawn = evaluate(model, Dataset.of(data[n] for n in numbers), progress=progress, observe=observe)
    return Comparison(data, replace(evaluation or drawn, gaps=gaps), samples, complete)


def close_up(times: np.ndarray, unit: float) -> int | None:
    """The row at which a last, short stretch begins, if the run is too long to make out its swings."""
    if times[-1] - times[0] <= _CROWDED * unit or len(times) < 500:
        return None
    return int(np.clip(times.searchsorted(times[-1] - _CLOSE_UP * unit), len(times) - 1000, len(times) - 50))


def _rows(model: Model, run: Run, view: View, frames: int) -> np.ndarray:
    times = run.times[history_rows(model, run, model.summary.noise) :]
    rows = spread(len(times), _ROWS.get(view.kind, frames))
    first = close_up(times, model.dynamics.time_unit) if view.kind == "lines" and len(times) else None
    return rows if first is None else np.union1d(rows, np.arange(first, len(times)))
