"""The outcome of an evaluation, as numbers, as plain words and as JSON."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from quadlift.model import Forecast, Model
from quadlift.model.summary import percent

_MOST_LISTED = 12


@dataclass(frozen=True, eq=False)
class RunScore:
    """One free run. Its errors are measured against the fluctuation of all the runs together.

    The first `history` snapshots went into estimating the start; `times` are those of the rest.
    """

    number: int
    history: int
    times: np.ndarray = field(repr=False)
    trained: np.ndarray = field(repr=False)  # by snapshot: whether the model may have trained on it
    errors: np.ndarray = field(repr=False)  # by snapshot; infinite after a blow-up
    field_errors: dict[str, np.ndarray] = field(repr=False)
    forecast: Forecast = field(repr=False)  # ends early after a blow-up
    blow_up: float | None

    @property
    def error(self) -> float:
        return _root_mean_square([self.errors])

    @property
    def fields(self) -> dict[str, float]:
        return {name: _root_mean_square([errors]) for name, errors in self.field_errors.items()}

    @property
    def trained_on(self) -> str:
        return "yes" if self.trained.all() else "partly" if self.trained.any() else "no"

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.blow_up is None:
            return self.forecast.excursions
        time = self.forecast.model.layout.clock.label(self.blow_up)
        return (f"The forecast blows up at time {time}.", *self.forecast.excursions)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Errors are ‖forecast − truth‖ / ‖truth − its mean state‖, so predicting that mean scores 1."""

    model: Model
    runs: tuple[RunScore, ...]
    scaled_error: float  # with each variable scaled as in training, like the errors of the model's summary
    mean_error: float  # of predicting the mean of the training data
    gaps: str | None = None  # where the data was split into these runs
    noise: float = 0.0  # what a perfect model would score, if this data is as noisy as the training data

    @property
    def error(self) -> float:
        """Over all runs and fields, in the data's units."""
        return _root_mean_square([run.errors for run in self.runs])

    @property
    def held_out_error(self) -> float | None:
        """Over the snapshots that were not trained on, if there are any."""
        unseen = [run.errors[~run.trained] for run in self.runs if not run.trained.all()]
        return _root_mean_square(unseen) if unseen else None

    @property
    def fields(self) -> dict[str, float]:
        """Each field, or each of a few channels, against its own fluctuation. Constant ones are left out."""
        names = self.runs[0].field_errors
        return {name: _root_mean_square([run.field_errors[name] for run in self.runs]) for name in names}

    @property
    def trained_on(self) -> str:
        """Whether the model trained on this data: "yes", "partly" or "no"."""
        answers = {run.trained_on for run in self.runs}
        return answers.pop() if len(answers) == 1 else "partly"

    @property
    def verdict(self) -> str:
        if failed := sum(run.blow_up is not None for run in self.runs):
            where = f" in {failed} of {len(self.runs)} runs" if len(self.runs) > 1 else ""
            return f"The forecast blows up on this data{where}."
        useless = " That is no better than predicting the mean." if self.error >= self.mean_error else ""
        return f"The forecast is {percent(self.error)} off on this data.{useless}"

    @property
    def floor(self) -> str:
        if not self.noise:
            return ""
        return f"Noise like that of the training data would alone score {percent(self.noise)} here."

    @property
    def provenance(self) -> str:
        """What the error is worth, given which of the data was trained on."""
        if self.trained_on == "no":
            return "None of this data was recognised as training data, so this is a held-out error."
        if self.trained_on == "yes":
            held_out = percent(self.model.summary.error)
            return (
                "The model trained on this data, so this is a replay and not a test. "
                f"On data held out during the fit: {held_out}."
            )
        trained = np.concatenate([run.trained for run in self.runs])
        return (
            f"The model trained on up to {trained.sum():,} of these {len(trained):,} snapshots. "
            f"On the others alone: {percent(self.held_out_error or 0.0)}."
        )

    @property
    def method(self) -> str:
        split = f"{self.gaps} " if self.gaps else ""
        if history := max(run.history for run in self.runs):
            return (
                f"{split}Each run is a free run from a state estimated from up to {history:,} opening "
                "snapshots, which are not scored."
            )
        return f"{split}Each run is a free run from its first snapshot."

    def worst_runs(self, count: int = _MOST_LISTED) -> list[RunScore]:
        """The `count` runs with the largest errors, in the order of the data."""
        return sorted(sorted(self.runs, key=lambda run: -run.error)[:count], key=lambda run: run.number)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an error that is infinite after a blow-up is None."""
        errors = {
            "error": self.error,
            "held_out_error": self.held_out_error,
            "scaled_error": self.scaled_error,
            "mean_error": self.mean_error,
            "noise": self.noise,
        }
        runs = [
            {
                **_finite({"error": run.error}),
                "fields": _finite(run.fields),
                "trained_on": run.trained_on,
                "history": run.history,
                "snapshots": len(run.times),
                "blow_up": run.blow_up,
                "warnings": list(run.warnings),
            }
            for run in self.runs
        ]
        return {
            **_finite(errors),
            "fields": _finite(self.fields),
            "trained_on": self.trained_on,
            "blew_up": any(run.blow_up is not None for run in self.runs),
            "notes": [*self.model.doubts, *filter(None, [self.gaps])],
            "runs": runs,
        }

    def __str__(self) -> str:
        sentences = filter(None, (self.verdict, self.floor, self.provenance, self.method))
        lines = [textwrap.fill(" ".join(sentences), 100)]
        if len(fields := self.fields) > 1:
            width = max(5, *map(len, fields))
            lines += ["", f"  {'field':{width}}{'error':>10}"]
            lines += [f"  {name:{width}}{percent(error):>10}" for name, error in fields.items()]
        listed = self.worst_runs()
        if len(self.runs) > 1:
            lines += ["", "    run     error  trained on"]
            lines += [f"  {run.number:5}{percent(run.error):>10}  {run.trained_on}" for run in listed]
        if len(listed) < len(self.runs):
            lines += [f"  These are the worst {len(listed)} of {len(self.runs)} runs."]
        notes = [f"Run {run.number}: {' '.join(run.warnings)}" for run in listed if run.warnings]
        notes = [*self.model.doubts, *notes]
        lines += [""] * bool(notes) + [textwrap.fill(note, 100, subsequent_indent="  ") for note in notes]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<quadlift evaluation: error {self.error:.3g}, trained on: {self.trained_on}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _root_mean_square(errors: list[np.ndarray]) -> float:
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _finite(errors: dict[str, Any]) -> dict[str, float | None]:
    return {name: None if error is None or np.isinf(error) else error for name, error in errors.items()}
