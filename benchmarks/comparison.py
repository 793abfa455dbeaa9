"""The default fit against the rivals and against the paper's training."""

from functools import partial
from importlib import import_module
from importlib.metadata import version
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import cases, rivals
from benchmarks.markdown import duration, memory, percent, rounded, table
from benchmarks.measuring import fresh, peak_bytes, timed, warm_seconds

PAPER_STEPS, FEW_STEPS, TIMED_STEPS = 15_000, 10, 100
FIGURE = "error-against-size.png"
HEADER = [
    "method",
    "size",
    "held-out error",
    "fit",
    "forecast",
    "peak memory",
    "setting",
    "on error, quadlift",
]


class Contest(NamedTuple):
    split: str
    size: int  # at which all are compared, with three seeds for quadlift
    other_sizes: tuple[int, ...]  # of quadlift, with one seed
    rival_sizes: tuple[int, ...]
    is_grid: bool  # as the paper's convolutions need


CONTESTS = {
    "reactor": Contest("Trained on t = 0 to 60, forecast to 120.", 2, (3, 4, 8), (2, 3, 4, 6, 8, 12), True),
    "pendulum": Contest("Trained on five swings, forecast from three new starts.", 3, (2, 4), (1, 2), False),
    "pulse": Contest("Trained on 2.5 laps, forecast for two more.", 2, (), (2, 4, 8, 16, 32, 48), True),
}


def measure(out, quick):
    contests = (
        {"reactor": CONTESTS["reactor"]._replace(other_sizes=(), rival_sizes=(2,))} if quick else CONTESTS
    )
    versions = ", ".join(f"{name} {version(name)}" for name in rivals.RIVALS)
    sections, curves = [f"## Against the rivals\n\nWith {versions}."], {}
    for name, contest in contests.items():
        text, curves[name] = _contest(name, contest, quick)
        sections.append(text)
    fresh(plot, curves, out / FIGURE)
    return "\n\n".join([*sections, f"![Held-out error against latent size]({FIGURE})"])


def _contest(name, contest, quick):
    seeds = [fresh(run_quadlift, name, contest.size, seed) for seed in range(1 if quick else 3)]
    ours = {contest.size: cases.Result(*map(median, zip(*seeds, strict=True)))}
    ours |= {size: fresh(run_quadlift, name, size, 0) for size in contest.other_sizes}
    errors = ", ".join(percent(seed.error) for seed in seeds)
    rows = [_row("quadlift", contest.size, ours[contest.size], f"median of seeds: {errors}", "")]
    if (best := min(ours, key=lambda size: ours[size].error)) != contest.size:
        rows.append(_row("quadlift", best, ours[best], "best size, seed 0", ""))
    if contest.is_grid:
        seconds, peak = fresh(time_paper, name, contest.size)
        note = f"{TIMED_STEPS} steps timed and scaled to {PAPER_STEPS:,}"
        note += f"; {rounded(seconds / ours[contest.size].fit_seconds)} times the default fit"
        fit = f"{duration(seconds)} (scaled)"
        rows.append(["the paper's training", contest.size, "not run", fit, "", memory(peak), note, ""])

    curves = {"quadlift": {size: result.error for size, result in sorted(ours.items())}}
    for rival in rivals.RIVALS:
        search_seconds, tuned = fresh(tune_rival, rival, name, contest.rival_sizes)
        curves[rival] = {size: error for size, (error, _) in tuned.items()}
        same = max(size for size in tuned if size <= contest.size)  # POD cannot exceed the state's size
        for size in sorted({same, min(tuned, key=curves[rival].get)}):
            setting = tuned[size][1]
            result = fresh(run_rival, rival, name, size, setting)
            note = ", ".join(f"{key} {value}" for key, value in setting.items())
            own = ours[contest.size if size == same else best]
            outcome = "wins" if own.error < result.error else "**loses**"
            rows.append(_row(rival, size, result, f"{note}; search {duration(search_seconds)}", outcome))

    lines = [f"### {name.capitalize()}", contest.split, table(HEADER, rows)]
    if seconds := fresh(time_simulation, name):
        ratio = rounded(seconds / ours[contest.size].forecast_seconds)
        lines.append(f"The full simulation takes {duration(seconds)}, {ratio} times quadlift's forecast.")
    return "\n\n".join(lines), curves


def _row(method, size, result, setting, outcome):
    times = duration(result.fit_seconds), duration(result.forecast_seconds)
    return [method, size, percent(result.error), *times, memory(result.peak), setting, outcome]


def run_quadlift(name, size, seed):
    return cases.assess(getattr(cases, name)(), partial(cases.fit_quadlift, latent_dim=size, seed=seed))[0]


def tune_rival(rival, name, sizes):
    case = getattr(cases, name)()
    return timed(lambda: {size: rivals.tune(rival, case, size) for size in sizes})


def run_rival(rival, name, size, setting):
    for library in ("opinf", rival.lower()):  # their imports are not counted, though quadlift's are
        import_module(library)
    return cases.assess(getattr(cases, name)(), partial(rivals.RIVALS[rival][0], size=size, **setting))[0]


def time_paper(name, size):
    """A cold training of a few steps, plus the remaining steps at the pace of two warm ones."""
    from quadlift.compression import compress
    from quadlift.networks.paper import train_paper
    from quadlift.work import Work

    train, work = getattr(cases, name)().train, Work(progress=False, checkpoint=False)
    rows, drive = [np.arange(len(run)) for run in train], [np.zeros((len(run), 0)) for run in train]
    scaling = compress(train, work).scaling

    def fit(steps):
        train_paper(train, scaling, rows, drive, size, seed=0, work=work, steps=steps)

    cold, short, long = (timed(partial(fit, FEW_STEPS + more))[0] for more in (0, 0, TIMED_STEPS))
    return cold + (long - short) * (PAPER_STEPS - FEW_STEPS) / TIMED_STEPS, peak_bytes()


def time_simulation(name):
    simulate = getattr(cases, name)().simulate
    return simulate and warm_seconds(simulate)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((3.8 * len(curves), 3.4), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axes, (name, methods) in zip(panels, curves.items(), strict=True):
        for (method, errors), marker in zip(methods.items(), "os^v", strict=True):
            shown = [min(error, 2) for error in errors.values()]
            axes.loglog(list(errors), shown, marker=marker, label=method, zorder=2 + (method == "quadlift"))
        sizes = sorted({size for errors in methods.values() for size in errors})
        axes.set(title=name, xlabel="latent size", xticks=sizes, xticklabels=sizes)
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("held-out error (failures drawn at 2)")
    panels[0].legend()
    figure.savefig(path, dpi=110)
