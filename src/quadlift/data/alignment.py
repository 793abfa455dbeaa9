"""Match whatever carries names or coordinates to what is expected: by those labels, or not at all."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from quadlift.data.arrays import WHOLE, Arrangement
from quadlift.data.field import Field
from quadlift.data.units import check_same_unit, same_unit, split_unit
from quadlift.errors import DataError
from quadlift.names import listed

# Labels that only count: column numbers, the entries of an array, and the defaults of xarray and HDF5.
_COUNTING = re.compile(r"\d+|.*\[\d+\]|(phony_)?dim_\d+|inputs|parameters")


def default_names(what: str, count: int) -> tuple[str, ...]:
    """For "inputs" or "parameters" that came without names."""
    return tuple(f"{'u' if what == 'inputs' else 'p'}{i + 1}" for i in range(count))


def find_names(expected: Sequence[str], given: Sequence[str]) -> list[int] | None:
    """Where in `given` each expected name is, letter case aside, if each is there once."""
    found = [place for place in _places(expected, given) if place is not None]
    return found if len(set(found)) == len(expected) else None


def places_of(expected: Sequence[str], given: Sequence[str], what: str, spare: bool = False) -> list[int]:
    """As `find_names`, but refuses other names, and any that are left over unless they may be `spare`.

    Where either side has no real names, the given order stands, and the caller checks the count.
    """
    if (found := find_names(expected, given)) and (spare or len(given) == len(expected)):
        return found
    if tuple(expected) == tuple(given) or _is_nameless(expected, what) or _is_nameless(given, what):
        return list(range(len(given)))
    raise DataError(
        f"Expected the {what} [{listed([*map(repr, expected)])}], but got [{listed([*map(repr, given)])}]. "
        "Use the expected names, or give plain arrays in that order."
    )


def standing_in(expected: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """The expected name of each variable that the user has picked: its own, or else the next one left."""
    if len(given) != len(expected):
        return tuple(given)
    places = _places(given, expected)
    left = iter(sorted(set(range(len(expected))) - set(places)))
    return tuple(expected[next(left) if place is None else place] for place in places)


def namesakes(expected: Sequence[str], given: Sequence[str]) -> list[tuple[str, str]]:
    """Each expected name that is among the given ones, with its spelling there."""
    places = zip(expected, _places(expected, given), strict=True)
    return [(name, given[place]) for name, place in places if place is not None]


def arrangement(ours: Field, theirs: Field, spare: bool = False) -> Arrangement:
    """From snapshots of `theirs` to those of `ours`, by dimension, coordinate and channel, in one unit."""
    check_same_unit(ours.name, ours.unit, theirs.unit)
    if len(ours.shape) != len(theirs.shape):
        raise _other_shape(ours, theirs)
    axes = _matched_axes(ours, theirs)
    result = Arrangement(axes, tuple(_pick(ours, a, theirs, b, spare) for a, b in enumerate(axes)))
    if result.shape_from(theirs.shape) != ours.shape:
        raise _other_shape(ours, theirs)
    if ours.coordinates is not None and theirs.coordinates is not None and ours.cells > 1:
        expected, given = _positions(ours), result(_positions(theirs))
        if not _coincide(expected, given):
            raise _other_coordinates(ours)
    return result


def _places(expected: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """The one entry of `given` that is spelled like each name, or else but for case, or but for its unit.

    A table's "speed [m/s]" keeps its unit in pandas, and is "speed" once `read` has taken the unit out.
    """

    def index(names: Sequence[str]) -> dict[str, int]:
        counts = Counter(names)
        return {name: place for place, name in enumerate(names) if counts[name] == 1}

    exact, folded = index(given), index([name.casefold() for name in given])
    places = [exact.get(name, folded.get(name.casefold())) for name in expected]
    if None not in places:
        return places
    taken, parts = set(places), [split_unit(name) for name in given]
    stems = index([stem.casefold() for stem, _ in parts]) | index([stem for stem, _ in parts])

    def but_for_unit(name: str) -> int | None:
        stem, unit = split_unit(name)
        place = exact.get(stem, stems.get(stem, stems.get(stem.casefold())))
        if place is None or place in taken:
            return None
        other = parts[place][1]
        return None if unit and other and not same_unit(unit, other) else place

    return [but_for_unit(n) if place is None else place for n, place in zip(expected, places, strict=True)]


def _is_nameless(names: Sequence[str], what: str) -> bool:
    is_default = what in ("inputs", "parameters") and tuple(names) == default_names(what, len(names))
    return is_default or all(_COUNTING.fullmatch(name) for name in names)


def _matched_axes(ours: Field, theirs: Field) -> tuple[int, ...]:
    """For each of our axes, theirs of that name. Those of other names must be told by their length."""
    rank = len(ours.shape)
    named = _places(ours.dims, theirs.dims) or [None] * rank
    left = [axis for axis in range(rank) if axis not in named]
    if len(left) != named.count(None):
        raise _other_shape(ours, theirs)
    is_named = not any(_is_nameless(field.dims, "dimensions") for field in (ours, theirs))
    axes = []
    for axis, match in enumerate(named):
        if match is None:
            alike = [other for other in left if theirs.shape[other] == ours.shape[axis]] if is_named else []
            if len(alike) > 1 and ours.shape[axis] > 1:
                raise DataError(
                    f"Expected the dimensions {list(ours.dims)} of {ours.name!r}, but got "
                    f"{list(theirs.dims)}. Rename them."
                )
            left.remove(match := (alike or left)[0])
        axes.append(match)
    return tuple(axes)


def _pick(ours: Field, axis: int, theirs: Field, other: int, spare: bool) -> slice | np.ndarray:
    """The cells along their axis `other` in the order of our `axis`."""
    places = count = np.arange(theirs.shape[other])
    expected, given = ours.axis_values(axis), theirs.axis_values(other)
    if ours.axis_names(axis) and (names := theirs.axis_names(other)):
        places = np.array(places_of(ours.axis_names(axis), names, f"channels of {ours.name!r}", spare))
    elif expected is not None and given is not None and len(expected) == len(given) > 1:
        if not _coincide(expected, given):
            places = np.argsort(given, kind="stable")[np.argsort(np.argsort(expected, kind="stable"))]
        if not _coincide(expected, given[places]):
            raise _other_coordinates(ours)
    if np.array_equal(places, count):
        return WHOLE
    return slice(None, None, -1) if np.array_equal(places, count[::-1]) else places


def _positions(field: Field) -> np.ndarray:
    """(d, *shape), from the field's coordinates."""
    assert field.coordinates is not None
    shape = [size if axis in field.grid else 1 for axis, size in enumerate(field.shape)]
    points = np.moveaxis(field.coordinates, -1, 0).reshape(-1, *shape)
    return np.broadcast_to(points, (len(points), *field.shape))


def _coincide(expected: np.ndarray, given: np.ndarray) -> bool:
    """As closely as single precision or a few printed digits allow."""
    return expected.shape == given.shape and np.allclose(expected, given, 1e-6, 1e-4 * np.ptp(expected))


def _other_shape(ours: Field, theirs: Field) -> DataError:
    return DataError(
        f"Expected snapshots of {ours.name!r} with shape {ours.shape}, but the data's have shape "
        f"{theirs.shape}. Give data on the same grid, with time first."
    )


def _other_coordinates(ours: Field) -> DataError:
    return DataError(
        f"The coordinates of {ours.name!r} differ from the expected ones. "
        "Interpolate the data onto the same grid, in the same order."
    )
