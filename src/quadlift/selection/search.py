"""Race the families in turn, cheapest first, and choose the smallest model that is as good as any."""

import logging
from typing import NamedTuple

import numpy as np

from quadlift.errors import FitError
from quadlift.families.bounded import BOUNDED
from quadlift.families.family import Family, Task
from quadlift.families.learned import LEARNED
from quadlift.families.linear import LARGEST_DENSE, LINEAR
from quadlift.families.opinf import OPINF
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.families.smoothed import SMOOTHED
from quadlift.families.waves import WAVES
from quadlift.model.summary import percent
from quadlift.preparation.hidden import unexplained_change
from quadlift.preparation.record import Record
from quadlift.selection.jobs import Job, Result
from quadlift.selection.options import Options
from quadlift.selection.race import Race
from quadlift.selection.study import Study
from quadlift.selection.validation import EXACT
from quadlift.work import Work

FAMILIES = (LINEAR, POLYNOMIAL, WAVES, LEARNED)
# Constructed lifts of measured states are told apart by their regressions, and so race together.
_MEASURED = ((LINEAR,), (POLYNOMIAL, WAVES), (LEARNED,))
_HIDDEN = tuple((family,) for family in FAMILIES)

_log = logging.getLogger("quadlift")
_SURELY_HIDDEN = 0.15  # of the coming change, unexplained by a snapshot
_SUSPICIOUS = 0.01  # an error beyond the noise for which a hidden state may be to blame
_HISTORY_GAIN = 1.3  # that a history must bring for each measured direction, as it burdens the user
_WORTH_DOUBLING = 1.1  # the gain in error that twice the states must bring


class Found(NamedTuple):
    study: Study  # with a history, if the winner reads one
    race: Race
    winner: Result
    task: Task
    choices: dict[str, str]


class _Search:
    """The families' race on one study: from snapshots, or from histories."""

    def __init__(self, study: Study, options: Options, work: Work) -> None:
        self.study, self._options = study, options
        self.race, self._target = (
            Race(study.validation, work, f"{study.compressed.key} {options.hold} {study.training.lags}"),
            (options.target_error or 0) * study.spread,
        )
        self._task = Task(
            study.training, options.latent_dim, options.latent_dim or options.largest_size, options.seed
        )

    @property
    def winner(self) -> Result | None:
        if self._options.latent_dim:  # a smaller model then gains nothing
            return min(self.race.results, key=lambda result: max(result.value, 2 * EXACT), default=None)
        return (
            choose(self.race.results, self._target, self.study.training.noise) if self.race.results else None
        )

    def run(self, *heats: tuple[Family, ...]) -> None:
        is_bounded = self._options.dynamics == "bounded"
        for families in heats:
            family = families[0]
            if is_bounded and family not in (LINEAR, LEARNED):
                continue
            if (winner := self.winner) and not is_bounded:
                if winner.score.held_out <= self._target:
                    self._task = self._task._replace(largest=max(int(winner.size) - 1, 1))
                elif (self.race.is_over and not self._may_imitate(winner)) or self.race.best < family.reach:
                    return
            self._task = self._task._replace(leaders=self.race.leaders)
            self.race.run(families, self._task)

    def _may_imitate(self, winner: Result) -> bool:
        """With no inputs, enough hidden linear states replay any cycle, but not the ways onto it."""
        record = self.study.training
        return bool(record.lags) and not record.input_count and winner.candidate.base_dim > LARGEST_DENSE

    def bound(self) -> None:
        """Only the bounded forms of the leaders stay in the race."""
        if winner := self.winner:
            task = self._task = self._task._replace(
                largest=self._options.largest_size, leaders=self.race.leaders
            )
            # A bound forbids some fields, and the next size often makes up for that.
            sizes = sorted({leader.candidate.base_dim for leader in task.leaders})
            largest = self._options.latent_dim or winner.size + 1
            self.race = self.race.afresh()
            for size in [size for size in sizes if winner.size <= size <= largest][:2]:
                if not self.race.is_over:
                    self.race.run((BOUNDED,), task._replace(size=size))

    def found(self, choices: dict[str, str]) -> Found:
        if not (winner := self.winner):
            size, record = self._options.latent_dim, self.study.training
            remedy = (
                "Give longer runs, or pass hidden_state=False" if record.lags else "Try a smaller latent_dim"
            )
            raise FitError(
                f"No model{f' of latent size {size}' * bool(size)} could be trained on this data, whose "
                f"snapshots span {record.rank} directions. {remedy}."
            )
        task = self._task._replace(largest=self._options.latent_dim or self._options.largest_size)
        return Found(self.study, self.race, winner, task, choices)


def search(study: Study, options: Options, work: Work) -> Found:
    choices = {"state": "read from a history, as asked."} if options.hidden_state else {}
    chosen = _Search(study.with_history() if options.hidden_state else study, options, work)
    if options.training == "opinf":
        chosen.run((OPINF,))
    elif options.hidden_state is None:
        chosen, choices = _with_or_without_history(chosen, options, work)
    else:
        chosen.run(*(_HIDDEN if options.hidden_state else _MEASURED))
    if options.dynamics == "bounded":
        chosen.bound()
    else:
        chosen.run((SMOOTHED,))
    return chosen.found(choices)


def _with_or_without_history(
    snapshots: _Search, options: Options, work: Work
) -> tuple[_Search, dict[str, str]]:
    """A history burdens the user, and must earn that where no hidden state plainly shows."""
    study, record = snapshots.study, snapshots.study.training
    unexplained = unexplained_change(record)
    _log.info("A snapshot leaves %s of the coming change unexplained", percent(unexplained))
    is_hidden = unexplained > _SURELY_HIDDEN
    may_hide = is_hidden or (
        record.channels is not None
        and (options.latent_dim or np.inf) > record.rank
        and (unexplained > _SUSPICIOUS or record.input_count > 0)  # a slow hidden state hardly shows at once
    )
    gain = 1.0 if is_hidden else _HISTORY_GAIN ** min(record.rank, 8)
    snapshots.run(*_MEASURED[:2])
    if not may_hide or snapshots.race.is_over or _beyond_noise(snapshots.winner, record) < _SUSPICIOUS:
        snapshots.run(_MEASURED[2])
        return snapshots, {}

    histories = _Search(study.with_history(), options, work)

    def lead() -> float:
        """How many times better the history does, on the same windows, beyond what it must."""
        jobs = [
            Job((winner.candidate,), histories.study.validation) for winner in [snapshots.winner] if winner
        ]
        rival = next((results[0] for results in histories.race.outcomes(jobs, "Comparing") if results), None)
        error = _beyond_noise(rival, record)
        return error / _beyond_noise(histories.winner, record) / gain * (is_hidden or error > _SUSPICIOUS)

    histories.run(_HIDDEN[0])
    if not (is_hidden or ((histories.race.is_over or record.input_count) and lead() > 1)):
        snapshots.run(_MEASURED[2])
    if is_hidden or lead() > (1 / gain**2 if unexplained > _SUSPICIOUS else 1):
        histories.run(*_HIDDEN[1:])
    if not lead() > 1:
        return snapshots, {}
    words = (
        "partly hidden, as a history forecasts better than a snapshot: start with forecast(history, times)."
    )
    return histories, {"state": words}


def choose(results: list[Result], target: float, noise: float = 0.0) -> Result:
    """The smallest that meets the target or, failing that, lies within a standard error of the best."""
    best = min(results, key=lambda result: result.value)
    own = max(1 - (noise / best.value) ** 2, 0)  # the share of its squared error that a model could lower

    def margin(size: float) -> float:
        return float(np.sqrt(1 - own + own * _WORTH_DOUBLING ** (2 * np.log2(best.size / size))))

    good = [result for result in results if max(result.score.held_out, result.value) <= target] or [
        result for result in results if result.is_exact or result.is_as_good_as(best, margin(result.size))
    ]
    return min(good, key=lambda result: (result.size, result.value))


def _beyond_noise(result: Result | None, record: Record) -> float:
    """Noise is only estimated, so an error far below it cannot be told from none."""
    return float(np.sqrt(max(result.value**2 - record.noise**2, result.value**2 / 16))) if result else 1e3
