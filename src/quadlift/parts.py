"""Store trees of frozen dataclasses and NamedTuples as JSON plus named arrays, with no pickle.

Reading is driven by type annotations. A file can only fill in the classes that the reader's
annotation leads to, so it cannot make anything else run.
"""

import dataclasses
import functools
import hashlib
import json
import math
import types
import typing
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from quadlift import atomic

_INDEX = "index.json"
_NOT_FINITE = ("inf", "-inf", "nan")
_SAMPLED_RUN = 1024  # entries


class Record(NamedTuple):
    """The class that a stored record stands for, and the attribute that each of its fields fills."""

    kind: str
    attributes: dict[str, str]


# Records by their stored names. Without a schema, the names of the classes and attributes are stored.
Schema = Mapping[str, Record]


def pack(value: Any, schema: Schema | None = None, merges: bool = False) -> tuple[Any, dict[str, np.ndarray]]:
    """A tree that is strict JSON, and the arrays it names.

    An array held twice is stored once. So are equal ones if it `merges`, for values that are never edited.
    """
    found: dict[int | str, tuple[str, np.ndarray]] = {}

    def tree(node: Any, place: str) -> Any:
        if isinstance(node, np.generic):
            node = node.item()
        if isinstance(node, float) and not math.isfinite(node):
            return {"float": str(node)}
        if node is None or isinstance(node, bool | int | float | str):
            return node
        if isinstance(node, np.ndarray) and node.dtype.kind in "biufc":
            key = _hashed(node) if merges else id(node)
            return {"array": found.setdefault(key, (f"{len(found)}_{place}", node))[0]}
        if _is_part(type(node)):
            name, attributes = _stored_as(type(node), schema)
            return {"part": name, "fields": {k: tree(getattr(node, a), k) for k, a in attributes.items()}}
        if isinstance(node, tuple | list):
            return [tree(item, place) for item in node]
        if isinstance(node, dict) and all(isinstance(key, str) for key in node):
            return {"dict": {key: tree(item, place) for key, item in node.items()}}
        raise TypeError(f"Cannot store the {type(node).__name__} in {place!r}.")

    packed = tree(value, "value"), dict(found.values())
    found.clear()  # `tree` refers to itself, and would hold large arrays until the next garbage collection
    return packed


def unpack(
    annotation: Any,
    tree: Any,
    arrays: Mapping[str, np.ndarray],
    schema: Schema | None = None,
    place: str = "value",
) -> Any:
    """The value of type `annotation` that `pack` took apart. Raises ValueError if it is not of that type."""

    def inner(annotation: Any, tree: Any, step: str) -> Any:
        return unpack(annotation, tree, arrays, schema, place + step)

    kind = next((kind for kind in _alternatives(annotation) if _fits(kind, tree, schema)), None)
    if kind is None:
        raise ValueError(f"{place} should be {getattr(annotation, '__name__', annotation)}, not {tree!r:.60}")
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is float:
        return float(tree["float"] if isinstance(tree, dict) else tree)
    if origin is np.ndarray:
        if tree["array"] not in arrays or arrays[tree["array"]].dtype.kind not in "biufc":
            raise ValueError(f"{place} needs the numeric array {tree['array']!r}, which is missing")
        return arrays[tree["array"]]
    if origin in (tuple, list):
        kinds = arguments[:1] * len(tree) if origin is list or arguments[-1] is ... else arguments
        if len(kinds) != len(tree):
            raise ValueError(f"{place} should have {len(kinds)} entries, not {len(tree)}")
        return origin(inner(kinds[i], item, f"[{i}]") for i, item in enumerate(tree))
    if origin is dict:
        return {key: inner(arguments[1], item, f"[{key!r}]") for key, item in tree["dict"].items()}
    if not _is_part(origin):
        return tree
    attributes, hints, fields = _stored_as(origin, schema)[1], _annotations(origin), tree["fields"]
    if unknown := set(fields) - set(attributes):
        raise ValueError(f"{place} has the unknown fields {sorted(unknown)}")
    values = {attributes[k]: inner(hints[attributes[k]], item, f".{k}") for k, item in fields.items()}
    try:
        return origin(**values)
    except TypeError as failure:
        raise ValueError(f"{place} is incomplete: {failure}") from failure


def digest(value: Any) -> str:
    """A SHA-256 of everything in a tree of parts."""
    tree, arrays = pack(value, merges=True)  # reading back may part arrays that were one
    return hashlib.sha256(json.dumps([tree, *map(_hashed, arrays.values())]).encode()).hexdigest()


def _hashed(array: np.ndarray) -> str:
    return f"{array.dtype} {array.shape} {hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"


def write(path: atomic.PathLike, value: Any, header: dict[str, Any], schema: Schema | None = None) -> None:
    """Write one zip of `index.json` (the header and the tree) and .npy arrays, atomically."""
    tree, arrays = pack(value, schema, merges=schema is not None)
    index = json.dumps({"header": header, "value": tree}, allow_nan=False, indent=1)
    with atomic.replacing(path) as scratch, zipfile.ZipFile(scratch, "w", compresslevel=1) as archive:
        with _member(archive, _INDEX, True) as member:
            member.write(index.encode())
        for name, array in arrays.items():
            with _member(archive, f"{name}.npy", _is_repetitive(array)) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_header(path: atomic.PathLike) -> dict[str, Any]:
    """The header alone, so that a version can be checked before the rest is interpreted."""
    with _opened(path) as archive:
        return dict(json.loads(archive.read(_INDEX))["header"])


def read(
    path: atomic.PathLike,
    annotation: Any,
    schema: Schema | None = None,
    migrate: Callable[[Any], Any] = lambda tree: tree,
) -> Any:
    """The stored value. Raises ValueError if the file is damaged, and OSError if it cannot be opened."""
    with _opened(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: _read_array(archive, f"{name}.npy") for name in names}
        return unpack(annotation, migrate(json.loads(archive.read(_INDEX))["value"]), arrays, schema)


def _is_repetitive(array: np.ndarray) -> bool:
    """Whether a sample of the array deflates enough to be worth the time, which most numbers do not."""
    starts = range(0, array.size, max(array.size // 64, _SAMPLED_RUN))
    sample = b"".join(array.flat[start : start + _SAMPLED_RUN].tobytes() for start in starts)
    return len(zlib.compress(sample, 1)) < 0.8 * len(sample)


def _member(archive: zipfile.ZipFile, name: str, is_deflated: bool) -> IO[bytes]:
    """It carries zip's default date, so that equal values give equal files."""
    archive.compression = zipfile.ZIP_DEFLATED if is_deflated else zipfile.ZIP_STORED
    return archive.open(name, "w", force_zip64=True)


@contextmanager
def _opened(path: atomic.PathLike) -> Iterator[zipfile.ZipFile]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            OSError,
            RuntimeError,
            TypeError,
        ) as failure:
            raise ValueError(f"not a complete archive ({failure})") from failure


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        # Reading to the end first checks the CRC, so that a damaged header is never parsed.
        while member.read(2**20):
            pass
    with archive.open(name) as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except MemoryError as failure:
            raise ValueError(f"{name} claims to be larger than memory") from failure


def _is_part(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


def _field_names(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return list(kind._fields)


_annotations = functools.cache(typing.get_type_hints)


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return typing.get_args(annotation)
    return (types.NoneType if annotation is None else annotation,)


def _fits(kind: Any, tree: Any, schema: Schema | None) -> bool:
    """Whether the top of `tree` is what `pack` makes of a `kind`."""
    origin = typing.get_origin(kind) or kind
    tagged = tree if isinstance(tree, dict) else {}
    if origin is typing.Literal:
        return tree in typing.get_args(kind)
    if origin is float:
        return type(tree) in (int, float) or tagged.get("float") in _NOT_FINITE
    if origin is np.ndarray:
        return isinstance(tagged.get("array"), str)
    if origin in (tuple, list):
        return isinstance(tree, list) and bool(typing.get_args(kind))
    if origin is dict:
        return isinstance(tagged.get("dict"), dict) and bool(typing.get_args(kind))
    if _is_part(origin):
        return tagged.get("part") == _stored_as(origin, schema)[0] and isinstance(tagged.get("fields"), dict)
    return type(tree) is origin


def _stored_as(kind: type, schema: Schema | None) -> tuple[str, dict[str, str]]:
    """A class's name in a file, and its attributes by their names there."""
    attributes = _field_names(kind)
    if schema is None:
        return kind.__name__, {name: name for name in attributes}
    for name, record in schema.items():
        if record.kind == kind.__name__ and sorted(record.attributes.values()) == sorted(attributes):
            return name, record.attributes
    raise LookupError(f"The schema has no record for {kind.__name__} with the fields {attributes}.")
