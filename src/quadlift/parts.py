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
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from quadlift import atomic

_INDEX = "index.json"
_NOT_FINITE = ("inf", "-inf", "nan")


def pack(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """A tree that is strict JSON, and the arrays it names. An array held twice is stored once."""
    found: dict[int, tuple[str, np.ndarray]] = {}
    return _tree(value, "value", found), dict(found.values())


def unpack(annotation: Any, tree: Any, arrays: Mapping[str, np.ndarray], place: str = "value") -> Any:
    """The value of type `annotation` that `pack` took apart. Raises ValueError if it is not of that type."""
    kind = next((kind for kind in _alternatives(annotation) if _fits(kind, tree)), None)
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
        return origin(unpack(kinds[i], item, arrays, f"{place}[{i}]") for i, item in enumerate(tree))
    if origin is dict:
        return {k: unpack(arguments[1], item, arrays, f"{place}[{k!r}]") for k, item in tree["dict"].items()}
    if _is_part(origin):
        return _build(origin, tree["fields"], arrays, place)
    return tree


def digest(value: Any) -> str:
    """A SHA-256 of everything in a tree of parts."""
    tree, arrays = pack(value)
    result = hashlib.sha256(json.dumps(tree).encode())
    for array in arrays.values():
        result.update(f"{array.dtype} {array.shape}".encode())
        result.update(np.ascontiguousarray(array).data)
    return result.hexdigest()


def write(path: atomic.PathLike, value: Any, header: dict[str, Any]) -> None:
    """Write one zip of `index.json` (the header and the tree) and .npy arrays, atomically."""
    tree, arrays = pack(value)
    index = json.dumps({"header": header, "value": tree}, allow_nan=False, indent=1)
    with atomic.replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # Members carry zip's default date, so that equal values give equal files.
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_header(path: atomic.PathLike) -> dict[str, Any]:
    """The header alone, so that a version can be checked before the rest is interpreted."""
    with _opened(path) as archive:
        return dict(json.loads(archive.read(_INDEX))["header"])


def read(path: atomic.PathLike, annotation: Any) -> Any:
    """The stored value. Raises ValueError if the file is damaged, and OSError if it cannot be opened."""
    with _opened(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: _read_array(archive, f"{name}.npy") for name in names}
        return unpack(annotation, json.loads(archive.read(_INDEX))["value"], arrays)


def _tree(node: Any, place: str, found: dict[int, tuple[str, np.ndarray]]) -> Any:
    if isinstance(node, np.generic):
        node = node.item()
    if isinstance(node, float) and not math.isfinite(node):
        return {"float": str(node)}
    if node is None or isinstance(node, bool | int | float | str):
        return node
    if isinstance(node, np.ndarray) and node.dtype.kind in "biufc":
        return {"array": found.setdefault(id(node), (f"{len(found)}_{place}", node))[0]}
    if _is_part(type(node)):
        fields = {name: _tree(getattr(node, name), name, found) for name in _field_names(type(node))}
        return {"part": type(node).__name__, "fields": fields}
    if isinstance(node, tuple | list):
        return [_tree(item, place, found) for item in node]
    if isinstance(node, dict) and all(isinstance(key, str) for key in node):
        return {"dict": {key: _tree(item, place, found) for key, item in node.items()}}
    raise TypeError(f"Cannot store the {type(node).__name__} in {place!r}.")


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


def _fits(kind: Any, tree: Any) -> bool:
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
        return tagged.get("part") == origin.__name__ and isinstance(tagged.get("fields"), dict)
    return type(tree) is origin


def _build(kind: Any, fields: dict[str, Any], arrays: Mapping[str, np.ndarray], place: str) -> Any:
    if unknown := set(fields) - set(_field_names(kind)):
        raise ValueError(f"{place} has the unknown fields {sorted(unknown)}")
    values = {n: unpack(_annotations(kind)[n], tree, arrays, f"{place}.{n}") for n, tree in fields.items()}
    try:
        return kind(**values)
    except TypeError as failure:
        raise ValueError(f"{place} is incomplete: {failure}") from failure
