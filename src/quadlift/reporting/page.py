"""Gather what the page shows, and fill in its template."""

import warnings
from typing import Any

import jinja2
import numpy as np

from quadlift import notebook, plots
from quadlift.analysis import analyse, sweep
from quadlift.atomic import PathLike, check_writable, replacing
from quadlift.data import Dataset
from quadlift.errors import ExtrapolationWarning, QuadliftError
from quadlift.evaluation import Evaluation
from quadlift.model import Model
from quadlift.model.model import check_is_model
from quadlift.model.summary import GOOD, USABLE, percent
from quadlift.reporting.pictures import figure_uri, film_of

_MOST_SWEEPS, _SWEPT_VALUES = 2, 15
_LARGEST_SWEPT = 6  # states of the system; seeking the cycles of more takes longer than the whole page


def report(
    model: Model, data: Dataset | None, path: PathLike, *, progress: bool | None = None
) -> Evaluation | None:
    """Write one HTML page, which works offline, on the model and its free runs over `data`.

    Returns the evaluation that the page shows. With None for `data`, the page is on the model alone.
    """
    check_is_model(model)
    check_writable(path)
    comparison = None if data is None else plots.compare(model, data, progress=progress)
    evaluation = comparison.evaluation if comparison else None
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):  # the page shows them
        analysis, sweeps = analyse(model), _sweeps(model)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "uri": figure_uri, "time": model.layout.clock.label}
    page = templates.get_template("page.html").render(
        model=model,
        summary=model.summary,
        comparison=comparison,
        evaluation=evaluation,
        grade=_grade(model, evaluation),
        caution=_caution(model, evaluation),
        analysis=analysis,
        sweeps=sweeps,
        definitions=model.added_states,
        plots=plots,
        notebook=notebook,
        film_of=film_of,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return evaluation


def _caution(model: Model, evaluation: Evaluation | None) -> str:
    """A warning for the top of the page, where this data belies a favourable summary."""
    if evaluation is None or not model.summary.can_forecast:
        return ""
    errors = {
        "": evaluation.error,
        " where it was not trained": evaluation.held_out_error or 0.0,
        ", with each field scaled on its own": evaluation.scaled_error,
    }
    limit = max(USABLE, 2 * model.summary.error)
    for how, error in errors.items():
        if error > limit:
            outcome = "blows up" if np.isinf(error) else f"is {percent(error)} off"
            return f"But on the data of this report it {outcome}{how}. Do not rely on it for runs like these."
    return ""


def _grade(model: Model, evaluation: Evaluation | None) -> str:
    if not model.summary.can_forecast or _caution(model, evaluation):
        return "poor"
    return "good" if model.summary.model_error <= GOOD else "fair"


def _sweeps(model: Model) -> list[Any]:
    """A sweep over each of the first parameters that varied in training, or the reason why there is none."""
    found: list[Any] = []
    limits = model.ranges.drive.T[len(model.layout.input_names) :]
    varied = [(index, low, high) for index, (low, high) in enumerate(limits) if low < high]
    for index, low, high in varied[: _MOST_SWEEPS if model.base_dim <= _LARGEST_SWEPT else 0]:
        try:
            found.append(sweep(model, index, np.linspace(low, high, _SWEPT_VALUES)))
        except QuadliftError as failure:
            found.append(f"No sweep of {model.layout.parameter_names[index]}: {failure}")
    return found
