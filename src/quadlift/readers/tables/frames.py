"""Workbooks and Parquet, through pandas."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from quadlift.errors import FileError
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.tables.columns import labels_of
from quadlift.readers.tables.headings import named_columns
from quadlift.readers.tables.numbers import Column, with_gaps_noted
from quadlift.readers.tables.text import table_in


def open_workbook(path: Path) -> dict[str, Contents | FileError]:
    """The sheets that hold numbers. Each is read as text is, since people lay them out as freely."""
    sheets: dict[str, Contents | FileError] = {}
    for name, cells in pd.read_excel(path, sheet_name=None, header=None, dtype=object).items():
        text = (
            cells.replace(r"\s+", " ", regex=True)
            .dropna(axis=1, how="all")
            .to_csv(sep="\t", header=False, index=False, lineterminator="\n")
        )
        source = f"{path}, sheet {name}"
        try:
            if table := table_in(text, source, ("\t",)):
                sheets[str(name)] = replace(table, path=source)
        except FileError as fault:  # it matters only if this sheet is wanted
            sheets[str(name)] = fault
    if not sheets:
        raise FileError(f"{path} holds no table of numbers. If its cells are formulas, save it from Excel.")
    return sheets


def open_parquet(path: Path) -> Contents:
    frame = pd.read_parquet(path)
    if frame.index.names != [None] or frame.index.dtype.kind != "i":  # other indices only number the rows
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns = [_column(column, path) for _, column in frame.items()]
    names = [" ".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n in frame.columns]
    return named_columns(columns, names)


def _column(column: pd.Series, path: Path) -> Column:
    held = pd.api.types.infer_dtype(column)
    if column.dtype.kind == "m":
        return Variable((column.to_numpy(),))
    if column.dtype.kind in "biuf" or held == "decimal":
        values = column.astype("Float64").to_numpy(float, na_value=float("nan"))
        return with_gaps_noted(values, lambda row: f"{path}, row {row}")
    if held in ("date", "datetime", "datetime64", "string"):
        dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        if held != "string" or (dates.notna().all() and column.str.contains("-").all()):
            return Variable((dates.dt.tz_localize(None).to_numpy(),))
    return labels_of(column.astype(str))
