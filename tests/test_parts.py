import io
import json
import math
import weakref
import zipfile
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pytest

from quadlift import parts


class Leaf(NamedTuple):
    weights: np.ndarray
    rate: float = 1.0


@dataclass(frozen=True)
class Twig:
    kind: Literal["thin", "thick"]


@dataclass(frozen=True)
class Tree:
    children: tuple[Leaf | Twig, ...]
    pair: tuple[int, str] = (1, "a")
    table: dict[str, float | None] = field(default_factory=dict)
    next: "Tree | None" = None


WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3)
TREE = Tree(
    (Leaf(WEIGHTS, math.inf), Twig("thin"), Leaf(WEIGHTS, np.float64(0.1))),
    table={"array": -math.inf, "part": None, "nan": math.nan},
    next=Tree(()),
)


def test_a_tree_survives_strict_json():
    tree, arrays = parts.pack(TREE)
    back = parts.unpack(Tree, json.loads(json.dumps(tree, allow_nan=False)), arrays)
    assert [type(child) for child in back.children] == [Leaf, Twig, Leaf]
    assert (back.children[0].rate, back.children[2].rate, back.next) == (math.inf, 0.1, Tree(()))
    assert list(map(str, back.table.values())) == ["-inf", "None", "nan"]


def test_a_file_stores_a_shared_array_once_and_is_reproducible(tmp_path):
    for name in "ab":
        parts.write(tmp_path / name, TREE, {"version": 3})
    back = parts.read(tmp_path / "a", Tree)
    assert back.children[0].weights is back.children[2].weights
    np.testing.assert_array_equal(back.children[0].weights, WEIGHTS, strict=True)
    assert parts.read_header(tmp_path / "a") == {"version": 3}
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Leaf, Twig("thin")),
        (Twig, Twig("bent")),
        (int, True),
        (int, 1.5),
        (float, "1"),
        (tuple[int, int], (1, 2, 3)),
        (np.ndarray, None),
        (Tree, Tree((Tree(()),))),
    ],
)
def test_a_value_of_another_type_is_refused(annotation, value):
    with pytest.raises(ValueError, match="should"):
        parts.unpack(annotation, *parts.pack(value))


@pytest.mark.parametrize("fields", [{}, {"kind": "thin", "colour": 1}])
def test_missing_and_unknown_fields_are_refused(fields):
    with pytest.raises(ValueError, match=r"kind|colour"):
        parts.unpack(Twig, {"part": "Twig", "fields": fields}, {})


def test_objects_are_neither_written_nor_read(tmp_path):
    objects, pickled = np.array([{}], object), io.BytesIO()
    with pytest.raises(TypeError):
        parts.pack(objects)
    np.save(pickled, objects)
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("index.json", json.dumps({"header": {}, "value": {"array": "x"}}))
        archive.writestr("x.npy", pickled.getvalue())
    with pytest.raises(ValueError, match="pickle"):
        parts.read(tmp_path / "a", np.ndarray)


def test_damage_is_a_value_error_or_harmless(tmp_path):
    path = tmp_path / "a"
    parts.write(path, TREE, {})
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 3):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert parts.digest(parts.read(path, Tree)) == parts.digest(TREE)
            except ValueError:
                refused += 1
    assert refused > len(whole) / 2


def test_the_digest_does_not_see_whether_equal_arrays_are_one():
    assert parts.digest([WEIGHTS, WEIGHTS]) == parts.digest([WEIGHTS, WEIGHTS.copy()])


def test_the_digest_sees_values_shapes_and_types():
    variants = [WEIGHTS, WEIGHTS + 1, WEIGHTS.reshape(3, 2), WEIGHTS.view(np.int32)]
    assert len({parts.digest(Leaf(weights)) for weights in variants}) == 4


def test_under_a_schema_classes_and_fields_can_be_renamed_and_added():
    class Blade(NamedTuple):
        values: np.ndarray
        rate: float
        colour: str = "green"

    before = {"leaf": parts.Record("Leaf", {"weights": "weights", "rate": "rate"})}
    after = {"leaf": parts.Record("Blade", {"weights": "values", "rate": "rate", "colour": "colour"})}
    blade = parts.unpack(Blade, *parts.pack(Leaf(WEIGHTS, 2.0), before), after)
    assert blade.values is WEIGHTS and blade[1:] == (2.0, "green")
    with pytest.raises(LookupError, match="no record for Leaf"):
        parts.pack(Leaf(WEIGHTS), after)


def test_packing_does_not_keep_arrays_alive():
    array = np.ones(3)
    alive = weakref.ref(array)
    parts.digest([array])
    del array
    assert alive() is None
