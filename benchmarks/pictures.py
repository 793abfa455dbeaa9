"""The pictures of the comparison with the rivals."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks.markdown import percent

OWN, RIVAL, TRUTH = "#1764ab", "#e07b00", "0.78"
SHOWN = {"neuron": "voltage", "glycolysis": "first species", "nerve": "value in one cell"}
VERBS = {"wins": "beats", "ties": "ties with", "loses": "loses to"}
DPI = 100
_AS_PERCENT = FuncFormatter(lambda value, _: percent(value))


def errors(contests, path):
    """A row for each problem, from the largest win to the largest loss."""
    ranked = sorted(contests, key=lambda contest: contest.lead)
    figure = Figure((9, 1.1 + 0.27 * len(ranked)), layout="constrained")
    axes, rows = figure.subplots(), range(len(ranked))
    own, best = np.clip([[each.own.error, each.best.error] for each in ranked], 1e-10, 2).T
    axes.hlines(
        rows, own, best, [OWN if each.lead > 1 else RIVAL for each in ranked], alpha=0.35, linewidth=3
    )
    axes.plot(own, rows, "o", color=OWN, label="quadlift, untuned", zorder=3)
    axes.plot(best, rows, "D", color=RIVAL, label="best rival, tuned on the test data")
    axes.set(
        xscale="log", ylim=(-0.6, len(ranked) - 0.4), xlabel="error of a free forecast (lower is better)"
    )
    axes.set_yticks(rows, [each.label for each in ranked])
    axes.secondary_yaxis("right").set_yticks(
        rows, [f"{VERBS[each.outcome]} {each.leader}" for each in ranked]
    )
    axes.set_xticks(
        [1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1], ["≤ 1e-8%", "1e-6%", "0.0001%", "0.01%", "1%", "100%"]
    )
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=DPI)


def forecasts(contests, path):
    """One value of the first test run, above the size of each forecast's miss on all its values."""
    shown = [each for each in contests if each.name in SHOWN and each.own.size] or contests[:1]
    figure = Figure((3.4 * len(shown), 4.2), layout="constrained")
    panels = figure.subplots(2, len(shown), sharex="col", squeeze=False, height_ratios=[3, 2])
    for (above, below), contest in zip(panels.T, shown, strict=True):
        problem, own, best = contest.problem, contest.own, contest.best
        times, truth = problem.test[0].times[problem.history :], problem.truths[0]
        above.plot(times, truth[:, 0], color=TRUTH, linewidth=5, label="truth")
        above.fill_between(times, *own.band[:, :, 0], color=OWN, alpha=0.2, linewidth=0, label="90% band")
        above.plot(times, own.shown[:, 0], color=OWN, linewidth=1.3, label="quadlift")
        above.plot(times, best.shown[:, 0], "--", color=RIVAL, linewidth=1.3, label="best rival, tuned")
        above.set(ylabel=SHOWN.get(contest.name), yticks=[])
        sizes = f"size {own.size}, against {contest.leader} at size {best.size}"
        above.set_title(f"{contest.label}\n{sizes}", fontsize=10)
        for entry, colour in ((best, RIVAL), (own, OWN)):
            below.semilogy(times, problem.misses(entry.shown, truth), color=colour, linewidth=1)
        low, high = np.log10(below.dataLim.intervaly)
        below.set(xlabel="time", ylabel="error", ylim=(10 ** np.floor(low), 10 ** np.ceil(high)))
        below.yaxis.set_major_formatter(_AS_PERCENT)
        below.minorticks_off()
        below.grid(axis="y", alpha=0.3)
    figure.legend(*above.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=DPI)
