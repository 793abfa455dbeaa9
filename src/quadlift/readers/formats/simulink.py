"""What Simulink saves among the variables of a MATLAB file: structures of signals, and arrays with time."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.readers import timing
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.stored import Stored, axis_first

_DEFAULT_NAME = re.compile(r"ans|ScopeData\d*")  # of the To File and Scope blocks
_MOST_SIGNALS = 32  # a wider matrix is a field, whose edge may well rise with the time


def with_signals(node: Any) -> Any:
    """The entries of `signals` are the channels of one run, whereas other struct arrays hold runs."""
    if isinstance(node, list):
        return list(map(with_signals, node))
    if not isinstance(node, dict):
        return node
    signals = node.get("signals")
    signals = signals if isinstance(signals, list) else [signals]
    if not all(isinstance(s, dict) and isinstance(s.get("values"), np.ndarray | Stored) for s in signals):
        return {name: with_signals(member) for name, member in node.items()}
    channels: dict[str, Variable] = {}
    for number, signal in enumerate(signals, 1):
        texts = (signal.get(key) for key in ("label", "stateName", "blockName"))
        text = next((str(text[0]) for text in texts if isinstance(text, np.ndarray) and text.size), "")
        name, values = text.rpartition("/")[2].strip("<> "), signal["values"]
        values = axis_first(values, 2) if values.ndim == 3 else values  # a matrix signal has time last
        channel = Variable((values,), role="channel", time_first=True)
        if len(signals) == 1:
            channels["values"] = replace(channel, label=name or None)
        else:
            channels[name if name and name not in channels else f"{name or 'signal'}{number}"] = channel
    return node | {"signals": channels}


def with_timed_matrices(contents: Contents) -> Contents:
    """Mark the matrices whose first row or column holds their times."""
    clocks = [
        np.ravel(contents.variables[n].runs[0]) for n in timing.time_candidates(contents, contents.variables)
    ]
    timed = {}
    for name, matrix in contents.variables.items():
        shape = matrix.shape
        if matrix.role or len(matrix.runs) > 1 or len(shape) != 2 or not 1 < min(shape) <= _MOST_SIGNALS:
            continue
        first = np.asarray(matrix.runs[0][:, 0] if shape[0] >= shape[1] else matrix.runs[0][0])
        if same_length := [clock for clock in clocks if clock.size == first.size]:
            is_timed = any(np.array_equal(first, clock) for clock in same_length)
        elif _DEFAULT_NAME.fullmatch(contents.leaf(name)):
            is_timed = np.isrealobj(first) and bool((np.diff(first) >= 0).all()) and first[-1] > first[0]
        else:
            is_timed = not any(clock.size in shape for clock in clocks) and timing.is_even(Variable((first,)))
        if is_timed:
            timed[name] = replace(matrix, role="timed")
    return replace(contents, variables=contents.variables | timed)
