"""What is in a file and how it would be read, as text."""

from typing import Any

from quadlift.data import Dataset
from quadlift.errors import QuadliftError
from quadlift.names import listed
from quadlift.readers.choice import Choice
from quadlift.readers.contents import Contents, shape_text
from quadlift.readers.files import choose_timed, dataset_of
from quadlift.readers.opening import Paths, open_files
from quadlift.readers.options import Options

_MOST_LINES = 40


def describe(paths: Paths, **options: Any) -> str:
    """List the variables and their parts. Where `read` would refuse, its message ends the text."""
    chosen = Options(**options)
    files = open_files(paths, chosen.sheet)
    choices: list[Choice] = []
    try:
        choices += (choose_timed(contents, chosen) for contents in files)
        verdict = _reading(dataset_of(choices, chosen), choices[0])
    except QuadliftError as refusal:
        verdict = ["Not readable as asked:", f"  {refusal}"]
    title = files[0].path + (f", the first of {len(files)} files" if len(files) > 1 else "")
    return "\n".join([title, *_inventory(files[0], choices[0] if choices else None), "", *verdict])


def read_and_tell(paths: Paths, **options: Any) -> tuple[Dataset, str]:
    """What `read` returns, and a text that says what it took as the times, the states and the inputs."""
    chosen = Options(**options)
    choices = [choose_timed(contents, chosen) for contents in open_files(paths, chosen.sheet)]
    data = dataset_of(choices, chosen)
    return data, "\n".join(_reading(data, choices[0]))


def _inventory(contents: Contents, choice: Choice | None) -> list[str]:
    parts: dict[str | None, str] = {}
    if choice:
        contents, parts = choice.contents, {choice.times: "<- times"}
        for part in ("states", "inputs", "parameters", "coordinates"):
            parts |= dict.fromkeys(getattr(choice, part), f"<- {part}")
        for name in [] if contents.columns else choice.states:
            parts[name] += f", time along axis {choice.axes[name]}"
    rows = [
        (name, shape_text(v), str(v.runs[0].dtype), v.unit or "", parts.get(name, ""))
        for name, v in contents.variables.items()
    ]
    rows += [(name, "", "", "", f"({reason})") for name, reason in contents.skipped.items()]
    shown = rows[:_MOST_LINES]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  " + "  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True) if w).rstrip() for row in shown
    ]
    return lines + [f"  and {len(rows) - len(shown)} more"] * (len(rows) > len(shown))


def _reading(data: Dataset, choice: Choice) -> list[str]:
    layout, lengths = data.layout, sorted({len(run) for run in data})
    count = f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 1 else lengths[0]
    first, last = (layout.clock.label(time) for time in data[0].times[[0, -1]])
    clock = layout.clock
    unit = f", in {clock.unit} on the {clock.calendar} calendar" if clock.epoch else ""
    lines = [
        f"Read as {len(data)} run{'s' * (len(data) > 1)} of {count} snapshots"
        + (", left on disk until used" if data[0].is_lazy else ""),
        f"  times: {choice.times or f'steps of {choice.dt:g}'}, from {first} to {last}"
        + f"{' in the first run' * (len(data) > 1)}{unit}",
    ]
    for field in layout.fields:
        names = field.name if layout.named else listed(choice.states)
        facts = [f"shape {field.shape}", field.unit and f"in {field.unit}", field.is_complex and "complex"]
        facts += [bool(field.dims) and f"over {' × '.join(field.dims)}"]
        facts += [field.mask is not None and f"{field.mask.sum()} cells missing throughout"]
        facts += [field.coordinates is not None and "with positions"]
        lines.append(f"  states: {names}; {', '.join(str(fact) for fact in facts if fact)}")
    lines.append(f"  inputs: {listed(layout.input_names) or 'none'}")
    lines += [f"  parameters: {listed(layout.parameter_names)}"] * bool(layout.parameter_names)
    used = {choice.times, *choice.states, *choice.inputs, *choice.parameters, *choice.coordinates}
    held = [*choice.contents.variables, *choice.contents.skipped]
    if unused := [name for name in held if choice.contents.columns and name not in used]:
        lines.append(f"  not used: {listed(unused)}")
    return lines + [f"  {remark}" for remark in choice.contents.remarks]
