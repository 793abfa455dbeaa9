"""Options that several verbs share. None means "not given", so the library's defaults are the only ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from quadlift.errors import OptionError

ModelFile = Annotated[Path, Parameter(help="A model file, as written by fit.")]
DataFiles = Annotated[
    str, Parameter(required=True, help="Data files or quoted patterns; each holds one run or several.")
]
Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # such as -0.5,2
Flag = Annotated[bool, Parameter(negative=())]
Json = Annotated[Flag, Parameter(help="Print the results as JSON, and nothing else.")]
Progress = Annotated[bool | None, Parameter(help="Show progress; unless given, only on a terminal.")]


@Parameter(name="*", group="Reading (needed only where a file has several readings)")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The keywords of `quadlift.read`.

    Args:
        states: The variables or columns that hold the states, with commas between. Columns count from 0.
        times: The variable or column that holds the times.
        dt: The time between the file's snapshots, where it has no times.
        time_axis: The axis of the states along which time runs, from 0.
        run_axis: The axis along which one array stacks several runs.
        inputs: The variables or columns that drive the system.
        parameters: The variables that hold each run's parameters, or their values, as in "1,2;3,4".
        coordinates: The variable that holds the cells' positions, or one for each direction.
        runs: The column of a table that tells its runs apart.
        sheet: The sheet of a workbook; several, with commas between, are runs.
    """

    states: str | None = None
    times: str | None = None
    dt: float | None = None
    time_axis: int | None = None
    run_axis: int | None = None
    inputs: Numbers = None
    parameters: Numbers = None
    coordinates: str | None = None
    runs: str | None = None
    sheet: str | None = None


UNAIDED = Reading()


def given(options: Any) -> dict[str, Any]:
    """The fields of a dataclass of options that the user has set."""
    return {name: value for name, value in vars(options).items() if value is not None}


def numbers(text: str | None, option: str) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise OptionError(
            f"{option} takes numbers with commas between, such as 0.5,2; got {text!r}."
        ) from None
