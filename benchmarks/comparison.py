"""The default fit against tuned rivals, on every problem."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import ours, pictures
from benchmarks.markdown import duration, percent, rounded, table
from benchmarks.measuring import fresh
from benchmarks.problems import PROBLEMS
from benchmarks.problems.problem import Entry, Problem
from benchmarks.rivals import LIBRARIES, RIVALS, sweep

TIE = 1.1  # the largest ratio of errors that counts as one
CORES = 2


class Contest(NamedTuple):
    name: str
    kind: str
    problem: Problem
    own: Entry
    rivals: dict[str, Entry]

    @property
    def label(self):
        return self.kind.partition(" (")[0]

    @property
    def leader(self):
        """The name of the best rival."""
        return min(self.rivals, key=lambda name: self.rivals[name].error)

    @property
    def best(self):
        return self.rivals[self.leader]

    @property
    def lead(self):
        return self.best.error / self.own.error

    @property
    def outcome(self):
        return "wins" if self.lead > TIE else "ties" if self.lead >= 1 / TIE else "loses"


def measure(out, quick):
    problems = {name: PROBLEMS[name]() for name in (["tumbling"] if quick else PROBLEMS)}
    fresh(ours.enter, PROBLEMS["beam"]())  # so that no timed fit compiles the main kernels
    own = {name: fresh(ours.enter, problem) for name, problem in problems.items()}
    with ProcessPoolExecutor(CORES, get_context("spawn"), _import_rivals) as pool:
        tuned = dict(zip(problems, pool.map(_tune, problems.values()), strict=True))
    contests = [Contest(name, PROBLEMS[name].__doc__, problems[name], own[name], tuned[name]) for name in own]
    return publish(contests, out)


def _import_rivals():
    """Before any timing. A second thread only slows matrices this small."""
    for library in LIBRARIES.values():
        import_module(library)
    threadpool_limits(1)


def _tune(problem):
    return {name: entry for name, rival in RIVALS.items() if (entry := sweep.enter(problem, rival))}


def publish(contests, out):
    pictures.errors(contests, out / "rivals.png")
    pictures.forecasts(contests, out / "forecasts.png")
    outcomes = [contest.outcome for contest in contests]
    tally = ", ".join(f"{outcome} {outcomes.count(outcome)}" for outcome in ("wins", "ties", "loses"))
    versions = ", ".join(f"{name} {version(library)}" for name, library in LIBRARIES.items())
    parts = [
        f"On error, against the best of {versions}: quadlift {tally}.",
        "![The error of quadlift and of the best rival on each problem](rivals.png)",
        "Each cell is the error, then the size of the model's state.",
        table(["problem", "kind", "quadlift", *RIVALS, "against the best rival"], map(_errors, contests)),
        "Times are beside those of the rival with the lowest error. A forecast covers all test runs. "
        "Bold marks a fit slower than that rival's whole sweep, and the slower forecast where it is ours.",
        table(_TIMES, map(_times, contests)),
        "What quadlift said of its own error, and the setting that won among the rivals:",
        table(_CLAIMS, map(_claims, contests)),
        "![Forecasts beside the truth, and their errors](forecasts.png)",
    ]
    return "\n\n".join(parts)


def _errors(contest):
    def cell(entry):
        return "" if entry is None else percent(entry.error) + f" ({entry.size})" * bool(entry.size)

    if contest.outcome == "ties":
        verdict = f"ties with {contest.leader}"
    elif contest.own.size is None:
        verdict = f"**loses**: {contest.own.setting}"
    elif contest.outcome == "wins":
        verdict = f"wins: {contest.leader}'s error is {rounded(contest.lead)} times ours"
    else:
        verdict = f"**loses**: our error is {rounded(1 / contest.lead)} times {contest.leader}'s"
    return [
        contest.name,
        contest.kind,
        cell(contest.own),
        *map(cell, map(contest.rivals.get, RIVALS)),
        verdict,
    ]


_TIMES = ["problem", "quadlift's fit", "rival", "its winning fit", "its sweep", "all rivals' sweeps"]
_TIMES += ["quadlift's forecast", "rival's forecast"]


def _times(contest):
    own, best = contest.own, contest.best

    def marked(seconds, other):
        return f"**{duration(seconds)}**" if seconds > other else duration(seconds)

    return [
        contest.name,
        marked(own.fit_seconds, best.sweep_seconds),
        contest.leader,
        duration(best.fit_seconds),
        f"{duration(best.sweep_seconds)}, {best.tried} fits",
        duration(sum(entry.sweep_seconds for entry in contest.rivals.values())),
        marked(own.forecast_seconds, best.forecast_seconds),
        duration(best.forecast_seconds),
    ]


_CLAIMS = ["problem", "expected error", "test error", f"inside the {ours.LEVEL:.0%} band", "best rival"]


def _claims(contest):
    own = contest.own
    said = [percent(own.claimed), percent(own.error), f"{own.covered:.0%}"] if own.size else [""] * 3
    return [contest.name, *said, f"{contest.leader}: {contest.best.setting}"]
