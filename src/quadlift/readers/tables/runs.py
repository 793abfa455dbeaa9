"""Tables that hold several runs: side by side, or one below another."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from quadlift.errors import OptionError
from quadlift.readers import timing
from quadlift.readers.contents import Contents, Entries, Variable, as_runs
from quadlift.readers.naming import RUN_NAME, RUN_WORD, TIME_NAME, TIME_STEP_NAME, name_and_unit, settings_in
from quadlift.readers.options import Options, find, option, resolve, words_in

_TAG = re.compile(
    rf"(?i)[-_ .,:]*(?<![a-z])((?:{RUN_WORD}|test)[-_ #]?(?:\d+|(?-i:[A-E](?![A-Za-z]))))[-_ .,:]*"
)
_SPLIT = re.compile(r"(Est|Val|Train|Test)$|(?i:(?<![a-z])(est|val|valid|validation|train|test)(?![a-z]))")
_IDENTIFIER = re.compile(r"(?i)(.*[-_ ])?(id|index|no|nr|number|name|label|seed)|test|batch|subject|rep\w*")
_CALENDAR = re.compile(r"(?i)year|month|day|doy|hour")
_PLACE = re.compile(r"(?i)(sensor|probe|node|point|cell|channel|variable|signal|tag)([-_ ]?\w+)?")

Block = dict[str, str]  # a run's columns, by their name without what marks the run


def side_by_side(table: Contents, options: Options) -> Contents:
    """Blocks of columns with the same headings are runs, unless columns of one block are asked for."""
    blocks = _after_each_clock(table) or _tagged(table)
    stems = set(blocks[0]) if blocks else set()
    asked = [
        *words_in(table, options.states, options.inputs, options.times),
        *(options.like.fields[0].channel_names if options.like else ()),
    ]
    if any(word not in stems and (word.isdecimal() or find(table, word)) for word in asked):
        return table
    if len(blocks) < 2 or any(set(block) != stems for block in blocks):
        if options.states is None and not options.like:
            _check_no_splits(table)
        return table
    members = [_block(table, block) for block in blocks]
    clock, *others = (table.variables[next(iter(block.values()))] for block in blocks)
    has_equal_clocks = all(o is not clock and np.array_equal(o.runs[0], clock.runs[0]) for o in others)
    is_untagged = all(o is clock for o in others) and table.variables[list(blocks[1].values())[-1]].repeats
    if len(stems) == 2 and (has_equal_clocks or is_untagged) and options.states is None and not options.like:
        series = ",".join(list(block.values())[1] for block in blocks)
        raise OptionError(
            f"{table.path}: the columns {series} could be runs of one quantity, or channels of one run. "
            f"Pass {option('states', list(blocks[0])[1])} for runs, or {option('states', series)}."
        )
    runs, remarks = Contents.of(as_runs(members)), (*table.remarks, f"{len(blocks)} runs lie side by side.")
    return replace(table, variables=runs.variables, columns=tuple(runs.variables), labels={}, remarks=remarks)


def one_below_another(table: Contents, options: Options) -> Contents:
    """Split a table by the columns that tell its runs apart. What is fixed in a run is a parameter."""
    if len(next(iter(table.variables.values())).runs) > 1:
        return table
    columns = {
        n: np.asarray(v.runs[0]) for n, v in table.variables.items() if len(v.shape) == 1
    } | table.labels
    clocks = timing.named_times(table, options) or timing.time_candidates(table, [*table.variables], options)
    times = columns.get(clocks[0]) if clocks else None
    used = {
        *clocks,
        *(name for word in words_in(table, options.states, options.inputs) for name in find(table, word)),
    }
    free = {name: values for name, values in columns.items() if name not in used}
    if options.runs is None:
        keys = _named_keys(free, times) or ([] if times is None else _found_keys(table, free, times))
    else:
        keys = [options.runs] if options.runs in table.labels else list(resolve(table, options.runs, "runs"))
    if not keys:
        return table
    groups, variables = _groups([columns[name] for name in keys]), {}
    for name, variable in table.variables.items():
        runs = tuple(variable.runs[0][rows] for rows in groups)
        role = variable.role
        if name in free and all((run == run[0]).all() for run in runs):
            if RUN_NAME.fullmatch(name) or _IDENTIFIER.fullmatch(name) or _PLACE.fullmatch(name):
                role = "auxiliary"
            elif len({run[0] for run in runs}) > 1:
                role = role or "parameters"
        variables[name] = replace(variable, runs=runs, role=role)
    remark = f"{len(groups)} runs are told apart by {', '.join(keys)}."
    return replace(table, variables=variables, remarks=(*table.remarks, *[remark] * (len(groups) > 1)))


def _after_each_clock(table: Contents) -> list[Block]:
    """t1,x1,t2,x2 or t,x,t,x: each column of times begins a block."""
    names = [name for name, v in table.variables.items() if v.role != "spare"]
    headings = [table.variables[name].repeats or name for name in names]
    starts = [i for i, name in enumerate(headings) if TIME_NAME.fullmatch(name) or re.match(r"t_?\d+$", name)]
    if len(starts) < 2 or starts[0] or not timing.advances(table.variables[names[0]]):
        return []
    stem = re.findall(r"(?i)(?:date)?time(?:stamp)?|date|^t|$", headings[0])[0]
    blocks = []
    for start, end in pairwise([*starts, len(names)]):
        tag = re.escape(headings[start].replace(stem, "", 1).strip("-_ ."))
        untagged = [
            re.sub(rf"^{tag}|{tag}$", "", heading, count=1).strip("-_ .") for heading in headings[start:end]
        ]
        blocks.append(dict(zip([stem or "time", *untagged[1:]], names[start:end], strict=True)))
    return blocks if len(blocks[0]) > 1 else []


def _tagged(table: Contents) -> list[Block]:
    """Blocks that share their times: a_run1,a_run2, or "k=1, a","k=2, a", or a,b,a,b."""
    blocks: dict[str, Block] = {}
    shared: Block = {}
    repeated = [v.repeats for v in table.variables.values() if v.repeats]
    # One heading that comes twice among others is a slip.
    is_slip = len(set(repeated)) == 1 and len(table.variables) > len(repeated) + 2
    counts = dict.fromkeys(() if is_slip else repeated, 0)
    for name, variable in table.variables.items():
        heading, (stem, settings) = variable.repeats or name, settings_in(name)
        if settings:
            blocks.setdefault(str(settings), {})[name_and_unit(stem)[0] or "values"] = name
        elif tag := _TAG.search(name):
            blocks.setdefault(tag[1], {})[_TAG.sub("_", name).strip("_") or "values"] = name
        elif heading in counts:
            counts[heading] += 1
            blocks.setdefault(str(counts[heading]), {})[heading] = name
        else:
            shared[name] = name
    return [shared | block for block in blocks.values()]


def _block(table: Contents, block: Block) -> Entries:
    """Without the empty rows under a run that is shorter than the others."""
    columns = {stem: replace(table.variables[name], repeats=None) for stem, name in block.items()}
    filled = [~np.isnan(np.asarray(v.runs[0]).reshape(v.shape[0], -1)).all(axis=1) for v in columns.values()]
    is_filled = np.any(filled[1:] or filled, axis=0)  # the times may be those of all runs
    rows = np.arange(len(is_filled) - is_filled[::-1].argmax())
    entries: Entries = {stem: column.rows(rows) for stem, column in columns.items()}
    for name in block.values():
        settings = settings_in(name)[1].items()
        entries |= {key: Variable((np.full(len(rows), value),), role="parameters") for key, value in settings}
    return entries


def _check_no_splits(table: Contents) -> None:
    """uEst and uVal are two experiments, of which one is held back."""
    seen: dict[str, str] = {}
    for name in filter(_SPLIT.search, table.variables):
        if (other := seen.setdefault(_SPLIT.sub("", name), name)) != name:
            raise OptionError(
                f"{table.path}: {other} and {name} look like separate experiments. Name the columns of one "
                f"with {option('states')} and {option('inputs')}; it holds {table.listing()}."
            )


def _named_keys(columns: dict[str, np.ndarray], times: np.ndarray | None) -> list[str]:
    keys = list(filter(RUN_NAME.fullmatch, columns))
    if not keys:
        return []
    groups = _groups([columns[name] for name in keys])
    # A switch called "run" goes on and off while the time runs on.
    is_switch = any(rows[-1] - rows[0] >= len(rows) for rows in groups) and (
        times is None or (times[1:] > times[:-1]).all()
    )
    return [] if is_switch or max(map(len, groups)) < 2 else keys


def _found_keys(table: Contents, columns: dict[str, np.ndarray], times: np.ndarray) -> list[str]:
    """The columns that change just where the time starts again, or whose values all come at each time."""
    falls = times[1:] < times[:-1]
    if np.isnan(times).any() or 2 * falls.sum() >= len(times):
        return []
    if falls.any():
        changes = {name: values[1:] != values[:-1] for name, values in columns.items()}
        keys = [name for name, at in changes.items() if at.any() and not at[~falls].any()]
        keys = [name for name in keys if not TIME_STEP_NAME.fullmatch(name)]
    else:
        _, steps, counts = np.unique(times, return_inverse=True, return_counts=True)
        most = counts.max() if 2 * (counts > 1).sum() > len(counts) else 0
        few = [name for name, values in columns.items() if most and len(np.unique(values)) == most]
        keys = [name for name in few if len(_groups([steps, columns[name]])) == len(times)]
    is_one_series = len(set(table.variables) - set(keys)) == 2
    for name in keys:
        if TIME_NAME.fullmatch(name) or _CALENDAR.fullmatch(name):
            raise OptionError(
                f"{table.path}: the time starts again with each {name}. Join the two into one column, "
                f"or pass {option('runs', name)} if these are separate runs."
            )
        if _PLACE.fullmatch(name) or (
            is_one_series and name in table.labels and not _IDENTIFIER.fullmatch(name)
        ):
            raise OptionError(
                f"{table.path} lists the same times for each {name}, which could be a run or a channel. "
                f"Pass {option('runs', name)} for runs, or give each {name} a column of its own."
            )
    return keys


def _groups(keys: list[np.ndarray]) -> list[np.ndarray]:
    """The rows of each combination of values, in the order in which they first come."""
    codes = np.column_stack([np.unique(key, return_inverse=True)[1] for key in keys])
    order = np.lexsort(codes.T)
    ends = np.flatnonzero(np.diff(codes[order], axis=0).any(axis=1)) + 1
    return sorted(np.split(order, ends), key=lambda rows: rows[0])
