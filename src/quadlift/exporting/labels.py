"""Which values of a snapshot an export puts out, and what they and the drive are called."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quadlift.data import Field, Layout
from quadlift.errors import OptionError
from quadlift.names import unused

Probes = Sequence[int | str] | np.ndarray | None

MOST_SIGNALS = 10_000  # named one by one; simulation tools list them all


class Label(NamedTuple):
    name: str
    unit: str | None


def chosen_entries(layout: Layout, probes: Probes) -> np.ndarray:
    """Indices into a flat snapshot, from such indices or from the values' names."""
    if probes is None:
        return np.arange(layout.size)
    given = np.atleast_1d(np.array(probes, object)).tolist()
    by_name = {}
    if any(isinstance(probe, str) for probe in given):
        by_name = {label.name: i for i, label in enumerate(output_labels(layout, np.arange(layout.size)))}
    entries = [by_name.get(probe) if isinstance(probe, str) else probe for probe in given]
    for probe, entry in zip(given or [probes], entries or [None], strict=True):
        if not isinstance(entry, int | np.integer) or isinstance(entry, bool) or not 0 <= entry < layout.size:
            example = output_labels(layout, np.arange(1))[0].name
            raise OptionError(
                f"`probes` must list values of a snapshot, by name, such as {example!r}, or by index "
                f"from 0 to {layout.size - 1}, as `place_sensors` gives them. Got {probe!r:.80}."
            )
    return np.array(entries, np.intp)


def check_signal_count(entries: np.ndarray, target: str) -> None:
    if len(entries) > MOST_SIGNALS:
        raise OptionError(
            f"{target} would have {len(entries):,} outputs, and the limit is {MOST_SIGNALS:,}. "
            "Choose some with `probes`."
        )


def output_labels(layout: Layout, entries: np.ndarray) -> list[Label]:
    labels = {}
    for field, own in zip(layout.fields, layout.slices.values(), strict=True):
        wanted = entries[(own.start <= entries) & (entries < own.stop)]
        parts, cells = np.divmod(wanted - own.start, field.cells)
        cells = cells if field.mask is None else np.flatnonzero(~field.mask)[cells]
        indices = np.column_stack(np.unravel_index(cells, field.shape or (1,))).tolist()
        for entry, part, index in zip(wanted.tolist(), parts, indices, strict=True):
            name = _cell_name(field, index, len(layout.fields) == 1) + (".re", ".im")[part] * field.is_complex
            channel = field.channel_names[index[-1]] if field.channel_names else name
            labels[entry] = Label(name, field.unit or layout.unit_of(channel))
    return [labels[entry] for entry in entries.tolist()]


def drive_labels(layout: Layout) -> tuple[list[Label], list[Label]]:
    """Those of the inputs, and of the parameters."""
    inputs, parameters = (
        [Label(name, layout.unit_of(name)) for name in names]
        for names in (layout.input_names, layout.parameter_names)
    )
    return inputs, parameters


def distinct(names: Iterable[str], legal: Callable[[str], str]) -> list[str]:
    """The names as a target accepts them, with a number after any that would repeat."""
    found: dict[str, None] = {}
    for name in map(legal, names):
        found[unused(name, found)] = None
    return list(found)


def _cell_name(field: Field, index: list[int], is_alone: bool) -> str:
    if len(field.shape) == 1 and field.channel_names:
        return ("" if is_alone else f"{field.name}.") + field.channel_names[index[0]]
    return f"{field.name}[{','.join(map(str, index))}]" if field.shape else field.name
