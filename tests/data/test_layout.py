import numpy as np
import pytest

from quadlift.data import Dataset, Description
from quadlift.errors import DataError

T = np.arange(4.0)


def layout_of(states, **options):
    return Dataset(states, T, **options).layout


def test_the_flat_vector_is_fields_then_parts_then_cells():
    a = np.array([[1, np.nan], [2, 3]])
    layout = layout_of({"a": np.stack([a] * 4), "z": np.ones((4, 2), complex)})
    flat = layout.flatten({"z": [4 + 6j, 5 + 7j], "a": a})
    assert flat.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert layout.slices == {"a": slice(0, 3), "z": slice(3, 7)}


@pytest.mark.parametrize("seed", range(20))
def test_flatten_undoes_unflatten(seed):
    rng = np.random.default_rng(seed)
    states = {}
    for name in "abc"[: rng.integers(1, 4)]:
        shape = tuple(rng.integers(1, 4, rng.integers(4)))
        mask = rng.random(shape) < 0.3
        states[name] = np.where(mask & ~mask.all(), np.nan, np.ones((4, *shape), rng.choice(["f4", "c16"])))
    layout = layout_of(states)
    flat = rng.normal(size=(*rng.integers(1, 4, rng.integers(3)), layout.size))
    np.testing.assert_array_equal(layout.flatten(layout.unflatten(flat)), flat)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (np.ones(6), r"x0 has shape \(6,\), but a snapshot has shape \(2, 3\)"),
        (np.ones((3, 2)), r"shape \(3, 2\)"),
        (1.0, r"shape \(\)"),
        (np.full((2, 3), np.inf), r"x0 holds infinity at cell \(0, 0\)"),
        (np.full((2, 3), 1j), "complex"),
        ({"u": np.ones((2, 3))}, "fields"),
    ],
)
def test_a_wrong_start_is_named(start, words):
    with pytest.raises(DataError, match=words):
        layout_of(np.ones((4, 2, 3))).flatten(start, "x0")


def test_other_data_must_match():
    def labelled(*names):
        return {"description": Description(channel_names={"states": names})}

    x = np.ones((4, 2))
    layout = layout_of(x, coordinates=[0.0, 1.0], **labelled("p", "q"))
    layout.match(layout_of({"other name": x}))
    for other, words in [
        (layout_of(x[:, :1]), "shape"),
        (layout_of(x * 1j), "complex"),
        (layout_of(x * [1, np.nan]), "cell 1"),
        (layout_of(x, inputs=T), "Expected 0 inputs"),
        (layout_of(x, parameters=1), "Expected 0 parameters"),
        (layout_of(x, coordinates=[0.0, 2.0]), "coordinates"),
        (layout_of(x, **labelled("q", "r")), "expected names"),
        (layout_of({"a": x, "b": x}), "fields"),
    ]:
        with pytest.raises(DataError, match=words):
            layout.match(other)


def test_every_form_of_coordinates_gives_the_same_positions():
    x, y = np.array([0.0, 10]), np.array([1.0, 2, 4])
    grid = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)
    states = np.ones((4, 2, 3))
    states[:, 0, 1] = np.nan
    for coordinates in (grid, grid.reshape(6, 2), (x, y), [x, y], {"states": grid}):
        positions = layout_of(states, coordinates=coordinates).fields[0].positions()
        assert positions.tolist() == [[0, 1], [0, 4], [10, 1], [10, 2], [10, 4]]
    assert layout_of(states).fields[0].positions().tolist() == [[0, 0], [0, 2], [1, 0], [1, 1], [1, 2]]


def test_components_share_their_point():
    points = np.arange(10.0).reshape(5, 2)
    last, first = layout_of({"a": np.ones((4, 5, 3)), "b": np.ones((4, 3, 5))}, coordinates=points).fields
    np.testing.assert_array_equal(last.positions(), points.repeat(3, axis=0))
    np.testing.assert_array_equal(first.positions(), np.tile(points, (3, 1)))
    assert last.components().tolist() == [0, 1, 2] * 5
    assert first.components().tolist() == [0] * 5 + [1] * 5 + [2] * 5
