"""Columns of plain numbers, which need no pandas: loading that takes longer than a forecast."""

from collections.abc import Callable

import numpy as np

from quadlift.readers.contents import Variable
from quadlift.readers.tables.cells import Rows

Column = Variable | np.ndarray | str  # values, the codes of text labels, or the reason why it is neither


def plain_columns(rows: Rows) -> list[Column] | None:
    """None unless every cell is a number with a decimal point, if any."""
    try:
        table = np.loadtxt(
            list(rows.lines.values()), delimiter=rows.separator.strip(" ") or None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    return [with_gaps_noted(column, rows.at) for column in table.T.copy()]


def with_gaps_noted(values: np.ndarray, at: Callable[[int], str]) -> Variable:
    gaps = np.isnan(values)
    if gaps.any() and not gaps.all():  # a column that is missing throughout is a mask
        fault = f"{at(int(gaps.argmax()))}: a value is missing. Fill it in or remove the row."
        return Variable((values,), fault=fault)
    return Variable((values,))
