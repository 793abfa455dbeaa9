"""What a fit found out about its own model, in numbers and in plain words."""

import textwrap
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import numpy as np

GOOD, USABLE = 0.02, 0.1  # held-out model errors that divide the verdicts
_MOVED = 1.0  # the error of repeating the start, once that is no better than the mean
_BEYOND_LUCK = 0.95  # of a guess's error


class Trial(NamedTuple):
    """The best candidate of one latent size, and its held-out error."""

    size: int
    kind: str
    error: float


class Horizon(NamedTuple):
    """The held-out error from the lead time before up to this one, and that of repeating the start."""

    lead: float
    error: float
    persistence: float


class LatentPath(NamedTuple):
    """A thinned training run in latent coordinates, with its inputs and parameters in the user's units."""

    times: np.ndarray
    latent: np.ndarray
    inputs: np.ndarray
    parameters: np.ndarray


class TrappingBall(NamedTuple):
    """‖z(t) - centre‖ ≤ max(‖z(0) - centre‖, radius) for inputs and parameters in the trained range."""

    centre: np.ndarray
    radius: float


@dataclass(frozen=True)
class Summary:
    """Errors are root mean squares over that of all the data about its mean, each field scaled on its own.

    `error` is what new runs should expect, and `measured` says how far it rests on held-out data. The others
    come from that data, but for `training_error`.
    """

    error: float
    reconstruction_error: float  # of decode(encode(x)), without the dynamics
    noise: float  # what a perfect model would score
    baseline_error: float  # POD with operator inference at the same size
    mean_error: float  # predicting the mean of the training data
    training_error: float  # the final model, replaying data that it trained on
    measured: str
    step: float  # the median spacing of the training times
    choices: dict[str, str]  # what was chosen and why, by topic
    sizes: tuple[Trial, ...]
    long_runs: int  # long runs from perturbed starts
    escapes: int  # those of them that did not stay bounded
    ball: TrappingBall | None
    singular_values: np.ndarray = field(repr=False)
    paths: tuple[LatentPath, ...] = field(repr=False)
    fingerprints: tuple[str, ...] = field(repr=False)  # of the runs that were trained on
    persistence_error: float | None = None  # repeating the snapshot that a run starts from
    outliers: int = 0  # snapshots that were left out as glitches
    by_horizon: tuple[Horizon, ...] = ()
    time_unit: str | None = None  # of the lead times
    equations: str = ""  # in the user's own channels, after a sparse fit
    held_out_error: float | None = None  # on the same free runs as the baseline and the guesses

    @property
    def model_error(self) -> float:
        """The expected error with the noise taken out."""
        return float(np.sqrt(max(self.error**2 - self.noise**2, 0)))

    @property
    def can_forecast(self) -> bool:
        return self.horizon > 0

    @property
    def horizon(self) -> float:
        """The lead time up to which forecasts are usable; infinite if they were over whole runs."""
        # Noise is only estimated, so a model error well below it cannot be told from none.
        usable = np.hypot(max(USABLE, self.noise / 2), self.noise)
        if self.error <= usable and self._beats_guessing:
            return np.inf
        if self.mean_error <= usable and not self._beats_guessing:
            return 0.0  # the mean would pass as well
        good = list(takewhile(lambda row: row.error <= usable, self.by_horizon))
        # Anything forecasts a state that has hardly moved, unless the test held no more motion than that.
        has_passed = 0 < len(good) == len(self.by_horizon) and self._beats_guessing
        return good[-1].lead if has_passed or any(row.persistence > _MOVED for row in good) else 0.0

    @property
    def _beats_guessing(self) -> bool:
        """On the same held-out runs, over which the state may have moved far less than over whole ones."""
        measured = min(self.error, max((row.error for row in self.by_horizon), default=np.inf))
        return measured < _BEYOND_LUCK * min(
            self.mean_error, np.inf if self.persistence_error is None else self.persistence_error
        )

    @property
    def verdict(self) -> str:
        replay = percent(self.training_error)
        replays = self.training_error**2 <= USABLE**2 + 1.25 * self.noise**2
        if not self.can_forecast:
            outcome = (
                "on held-out data it blows up"
                if np.isinf(self.error)
                else f"expect it to be {percent(self.error)} off"
            )
            use = (
                f"Use it only within its training runs, which it replays {replay} off."
                if replays
                else "Do not rely on it."
            )
            return (
                f"This model cannot forecast beyond its training data: {outcome}. {use} "
                "More runs, longer runs or another latent size may help."
            )
        if np.isfinite(self.horizon):
            reach = f"{float(f'{self.horizon:.2g}'):g} {self.time_unit or 'units of time'}"
            whole = "blows up" if np.isinf(self.error) else f"may be {percent(self.error)} off"
            return (
                f"This model is good for about {reach} ahead. "
                f"Over whole runs it {whole}, so restart longer forecasts from new data."
            )
        quality = "well" if self.model_error <= max(GOOD, self.noise / 3) else "roughly"
        beyond = " beyond the noise" if self.noise else ""
        verdict = f"This model forecasts held-out data {quality}: its expected error{beyond} is "
        verdict += f"{percent(self.model_error)}."
        if not replays:
            verdict += (
                " Yet it cannot replay its training runs from their starts, "
                "so trust it only over spans and states like the held-out ones."
            )
        return verdict

    @property
    def stability(self) -> str:
        if self.ball is not None:
            centre = ", ".join(f"{value:.3g}" for value in self.ball.centre)
            return (
                f"Bounded by construction: every path approaches, and never leaves, the ball of radius "
                f"{self.ball.radius:.3g} around z = ({centre}), for inputs and parameters in the "
                "trained range."
            )
        runs = f"{self.long_runs} long runs from perturbed starts"
        if not self.escapes:
            return f"All {runs} stayed bounded. That is evidence, not a guarantee."
        return f'{self.escapes} of {runs} did not stay bounded; dynamics="bounded" rules that out.'

    def figures(self) -> dict[str, float]:
        """The errors, by the labels under which they are shown."""
        noise = {"noise in the data": self.noise, "model error beyond the noise": self.model_error}
        return {
            "expected forecast error": self.error,
            **(noise if self.noise else {}),
            "reconstruction alone": self.reconstruction_error,
            **({} if self.held_out_error is None else {"this model on held-out data": self.held_out_error}),
            "POD with operator inference": self.baseline_error,
            "predicting the mean": self.mean_error,
            **({} if self.persistence_error is None else {"repeating the start": self.persistence_error}),
            "replaying the training data": self.training_error,
        }

    def __str__(self) -> str:
        notes = [f"{topic.capitalize()}: {text}" for topic, text in self.choices.items()]
        notes = [f"Measured: {self.measured}", *notes, f"Stability: {self.stability}"]
        lines = [textwrap.fill(self.verdict, 100), ""]
        lines += [f"  {label:32}{percent(value):>10}" for label, value in self.figures().items()]
        lines += ["", *(textwrap.fill(note, 100, subsequent_indent="  ") for note in notes)]
        if self.by_horizon:
            heading = f"lead time ({self.time_unit})" if self.time_unit else "lead time"
            lines += ["", f"  {heading}  held-out error  repeating the start"]
            lines += [
                f"  {rounded(lead):>{len(heading)}}  {percent(error):>14}  {percent(persistence):>19}"
                for lead, error, persistence in self.by_horizon[::-3][::-1]
            ]
        if len(self.sizes) > 1:
            lines += ["", "  size  held-out error  best kind"]
            lines += [f"  {size:4}  {percent(error):>14}  {kind}" for size, kind, error in self.sizes]
        return "\n".join(lines)


def percent(error: float) -> str:
    return f"{100 * error:.3g}%" if np.isfinite(error) else "blows up"


def rounded(time: float) -> str:
    """To three digits, and 4790 rather than 4.79e+03."""
    return f"{float(f'{time:.3g}'):g}"
