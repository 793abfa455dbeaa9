"""The frozen result of a fit."""

from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.atomic import PathLike
from quadlift.data import Dataset, Run
from quadlift.errors import DataError
from quadlift.model import archive
from quadlift.model.forecaster import Forecaster
from quadlift.model.notation import added_states
from quadlift.model.summary import Summary
from quadlift.work import saving

if TYPE_CHECKING:
    from quadlift.model.filtering import Filter

_MOST_EQUATIONS, _MOST_TERMS = 12, 100  # that leave room on a screen for the summary


@dataclass(frozen=True, eq=False, repr=False)
class Model(Forecaster):
    """A forecaster with the summary of its fit. `fit` and `load` make one."""

    summary: Summary

    @cached_property
    def doubts(self) -> tuple[str, ...]:
        return () if self.summary.can_forecast else (self.summary.verdict,)

    @cached_property
    def horizon(self) -> float:
        return self.summary.horizon or np.inf

    @property
    def added_states(self) -> list[str]:
        """What each state of a constructed lift stands for, such as "z3 = z1^2"."""
        return added_states(self)

    def filter(
        self,
        history: Dataset | Run | None = None,
        sensors: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
        *,
        hold: bool | None = None,
    ) -> "Filter":
        """A tracker of the state, to be given readings as they come.

        Args:
            history: whole snapshots to begin from, as for `forecast`. They are not required.
            sensors: names of channels or indices into a flat snapshot, if only those values are read.
            noise: the standard deviation of all readings or of each, in their units; by default the fit's.
            parameters: by default those of the history.
            hold: whether an input holds until the next update, or moves linearly; by default as in training.
        """
        from quadlift.model.filtering import Filter

        return Filter(self, self.summary, history, sensors, noise, parameters, hold)

    def save(self, path: PathLike) -> None:
        with saving(self):
            archive.write(self, path)

    def __str__(self) -> str:
        if self.summary.equations:
            return f"{self!r}\n\n{self.summary.equations}\n\n{self.summary}"
        parameters = self.dynamics.drive_mean[len(self.layout.input_names) :]
        names = [f"u{i + 1} = {name}" for i, name in enumerate(self.layout.input_names)]
        names += [
            f"{name} = {value:.6g}"
            for name, value in zip(self.layout.parameter_names, parameters, strict=True)
        ]
        where = f"\nwith {', '.join(names)}" if names else ""
        system = self.dynamics.system(parameters)
        is_short = self.latent_dim <= _MOST_EQUATIONS and system.term_count <= _MOST_TERMS
        equations = str(system) if is_short else system.outline()
        if self.lift:
            added = self.added_states if is_short else ["model.added_states says what the added ones are."]
            equations = "\n".join([equations, *added])
        return f"{self!r}\n\n{equations}{where}\n\n{self.summary}"

    def __repr__(self) -> str:
        return f"<quadlift model: {self.layout.size} values a snapshot, latent size {self.latent_dim}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        """Notebooks look for this method on the object, so it names the view that is made elsewhere."""
        return resolve_name("quadlift.notebook:model_html")(self)


def load(path: PathLike) -> Model:
    """Open a file written by `Model.save`."""
    return archive.read(Model, path)


def check_is_model(given: object) -> None:
    if not isinstance(given, Model):
        raise DataError(f"Expected a Model, got a {type(given).__name__}. `fit` and `load` give one.")
