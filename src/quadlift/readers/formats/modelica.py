"""Results of Dymola and OpenModelica: a MATLAB file that lists names, and where each one's values lie."""

import re
from pathlib import Path

import numpy as np
import scipy.io

from quadlift.errors import FileError
from quadlift.readers.contents import Contents, Variable


def open_results(path: Path) -> Contents:
    """A table of all variables. Those whose derivative was stored are marked as the states."""
    saved = scipy.io.loadmat(path, chars_as_strings=False)
    form = _texts(saved.pop("Aclass"))
    if form[0] != "Atrajectory":
        raise FileError(f"{path} holds a Modelica {form[0]}, and no trajectory. Name a simulation's result.")
    if "binTrans" in form:
        saved = {name: np.transpose(matrix) for name, matrix in saved.items()}
    if "data" in saved:  # version 1.0 is a plain table
        names, data = _texts(saved["names"]), saved["data"]
        places, remarks = [(2, i + 1) for i in range(len(names))], [""] * len(names)
    else:
        names, data = _texts(saved["name"]), saved["data_2"]
        places, remarks = saved["dataInfo"][:, :2].astype(int).tolist(), _texts(saved["description"])
    data = data[np.append(np.diff(data[:, 0]) != 0, True)]  # an event has a row before it and one after

    variables = {names[0]: Variable((data[:, 0],), unit="s", role="times")}
    derived = {re.sub(r"der\((.*)\)", r"\1", name) for name in names if "der(" in name}
    # Of the names that share a column, one stands for it: a state's if there is one.
    owners: dict[int, str] = {}
    for name, (block, column) in sorted(zip(names, places, strict=True), key=lambda v: v[0] not in derived):
        if block != 1:
            owners.setdefault(abs(column), name)
    for name, (block, column), remark in zip(names[1:], places[1:], remarks[1:], strict=True):
        values = saved["data_1"][0, abs(column) - 1] if block == 1 else data[:, abs(column) - 1]
        signed = np.broadcast_to(-values if column < 0 else values, len(data))
        unit = re.search(r"\[([^\[\]|:]+)[^\[\]]*\]$", remark)
        role = "spare" if owners.get(abs(column)) != name else "channel" if name in derived else None
        variables[name] = Variable((signed,), unit=unit[1] if unit else None, role=role)
    return Contents(variables, columns=tuple(variables))


def _texts(characters: np.ndarray) -> list[str]:
    rows = characters if characters.dtype.kind == "U" else characters.astype(np.uint32).view("U1")
    return ["".join(row).rstrip(" \0") for row in rows]
