"""What the user says about a file, and the variables that their words name."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from quadlift.data import Layout
from quadlift.data.units import check_same_unit, split_unit
from quadlift.errors import OptionError
from quadlift.readers.contents import Contents

Names = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Options:
    """The keywords of `read`."""

    states: Names = None
    times: str | int | None = None
    dt: float | None = None
    time_axis: int | None = None
    run_axis: int | None = None
    inputs: Names = None
    parameters: Any = None
    coordinates: Names = None
    runs: str | None = None
    sheet: str | None = None
    like: Layout | None = None

    def __post_init__(self) -> None:
        if self.dt is not None and not (isinstance(self.dt, Real) and 0 < self.dt < math.inf):
            raise OptionError(f"{option('dt')} must be a positive number, but is {self.dt!r}.")
        if self.dt is not None and self.times is not None:
            raise OptionError(f"Pass {option('times')} or {option('dt')}, not both.")
        for name in ("time_axis", "run_axis"):
            if not isinstance(axis := getattr(self, name), Integral | None):
                raise OptionError(f"{option(name)} must be a whole number, counted from 0, but is {axis!r}.")


def option(name: str, value: Any = None) -> str:
    """An option as it is typed in Python and on the command line."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{name} ({flag})"
    plain = str(value).replace("_", "").replace(",", "").replace("/", "").replace(".", "").isalnum()
    return f"{name}={value!r} ({flag} {value if plain else repr(value)})"


def resolve(contents: Contents, given: Names, what: str) -> tuple[str, ...]:
    """The variables that an option names: by name, several with commas between, or columns by number."""
    if given is None:
        return ()
    words = _words(contents, given)
    if not all(isinstance(word, str | Integral) for word in words):
        raise OptionError(f"{option(what)} must name variables of the file. To give values, use Dataset.")
    # Where probes are called 0, 1, 2, digits in a text mean those, if all of them can.
    digits = [str(word) for word in words if str(word).isdecimal()]
    are_names = all(find(contents, word) for word in digits) and all(isinstance(word, str) for word in words)
    if contents.columns and not are_names:
        places = {word: contents.columns[int(word)] for word in digits if int(word) < len(contents.columns)}
        words = [places.get(str(word), word) for word in words]
    return tuple(dict.fromkeys(_one(contents, str(word), what) for word in words))


def words_in(contents: Contents, *given: Any) -> list[str]:
    """The names and numbers in these options."""
    return [str(word) for names in given if names is not None for word in _words(contents, names)]


def find(contents: Contents, word: str) -> list[str]:
    """Paths may be spelled as in HDF5 (/sim/u) or as in MATLAB (sim.u), and headings with their unit."""
    index = contents.index
    return (
        index.get(word) or index.get(word.strip("/").replace(".", "/")) or index.get(split_unit(word)[0], [])
    )


def members(contents: Contents, given: Names) -> list[str]:
    """The variables within the group, struct or cell array that is named, if one is."""
    if not isinstance(given, str) or find(contents, given):
        return []
    return [name for name in contents.variables if name.startswith(given.strip("/").replace(".", "/") + "/")]


def _words(contents: Contents, given: Any) -> Sequence[Any]:
    if not isinstance(given, str):
        return given if isinstance(given, Sequence) else [given]
    return [given] if find(contents, given) else [w.strip() for w in re.split(r",(?![^\[(]*[\])])", given)]


def _one(contents: Contents, word: str, what: str) -> str:
    found = find(contents, word)
    if len(found) == 1:
        if word not in contents.index:
            check_same_unit(found[0], split_unit(word)[1], contents.variables[found[0]].unit)
        return found[0]
    if found:
        raise OptionError(
            f"{contents.path} has several variables named {word!r}: {contents.listing(found)}. "
            f"Pass the full name, as in {option(what, found[0])}."
        )
    if word in contents.skipped:
        raise OptionError(f"{contents.path}: {word} cannot be the {what}. It is {contents.skipped[word]}.")
    raise OptionError(
        f"{contents.path} has no variable {word!r} for {option(what)}. It holds {contents.listing()}."
    )
