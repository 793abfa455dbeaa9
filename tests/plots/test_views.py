"""Each field here holds its own position, so a picture shows whether its pixels are in the right place."""

import numpy as np
import pytest

import quadlift as ql
from quadlift.data import Description, Mesh
from quadlift.plots.views import views_of


def pictures(snapshot, coordinates=None, **description):
    states = {k: v[None] for k, v in snapshot.items()} if isinstance(snapshot, dict) else snapshot[None]
    data = ql.Dataset(states, [0], coordinates=coordinates, description=Description(**description))
    flat = data[0].flat()[0]
    return [(view, np.where(view.cells < 0, np.nan, flat[view.cells])) for view in views_of(data.layout)[0]]


def pixel_centres(view):
    edges = zip(view.extent[::2], view.extent[1::2], view.cells.shape[::-1], strict=True)
    return np.meshgrid(*(low + (np.arange(n) + 0.5) / n * (high - low) for low, high, n in edges))


def test_channels_of_all_fields_share_one_view():
    ((view, values),) = pictures(
        {"angle": np.array(1.0), "current": np.array(2 + 3j)}, units={"angle": "rad"}
    )
    assert (view.kind, view.labels) == ("lines", ("angle (rad)", "current, real", "current, imaginary"))
    assert values.tolist() == [1, 2, 3]


def test_an_uneven_unsorted_line_is_resampled_by_position():
    x = np.random.default_rng(0).permutation(np.linspace(0, 1, 50) ** 2)
    ((view, values),) = pictures(x, x)
    assert view.kind == "profile"
    np.testing.assert_allclose(values, pixel_centres(view)[0], atol=0.021)


def test_a_map_has_north_up_and_its_mask_blank():
    lat, lon = np.linspace(60, -60, 13), np.linspace(0, 350, 36)
    values = lat[:, None] + 1j * lon
    values[0, :3] = np.nan
    labels = {"dims": {"states": ("lat", "lon")}, "axes": {"states": (lat, lon)}}
    (view, real), (_, imaginary) = pictures(values, **labels)
    across, up = pixel_centres(view)
    assert view.labels == ("lon", "lat")
    assert np.argwhere(np.isnan(real)).tolist() == [[12, 0], [12, 1], [12, 2]]
    np.testing.assert_allclose((real + 1j * imaginary)[:12], (up + 1j * across)[:12], atol=1e-9)


def test_a_vector_field_in_3d_is_sliced_by_component():
    axes = np.linspace(0, 2, 600), np.linspace(0, 1, 5), np.linspace(0, 3, 20)
    (view, x), (_, y), (last, z) = pictures(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1), axes)
    assert (view.labels, view.note, last.name) == (("x", "z"), "slice at y = 0.5", "states[2]")
    assert (y == 0.5).all()
    np.testing.assert_allclose([x, z], pixel_centres(view), atol=0.002)


def test_scattered_points_leave_a_hole_blank():
    points = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    points = points[np.hypot(*points.T) > 0.5]
    (view, x), (_, y) = pictures(points, points)
    across, up = pixel_centres(view)
    radius = np.hypot(across, up)
    assert np.isnan(x[radius < 0.35]).all()
    assert np.isnan(x[radius > 0.5]).mean() < 0.01
    assert np.nanmax(np.hypot(x - across, y - up)) < 0.15


def test_a_mesh_is_drawn_cell_by_cell():
    pytest.importorskip("pyvista")
    corners = np.array([(x, y, 0.0) for y in range(6) for x in range(6)])
    firsts = [6 * y + x for y in range(5) for x in range(5) if (x, y) != (1, 2)]
    cells = np.array([[4, i, i + 1, i + 7, i + 6] for i in firsts])
    mesh = Mesh(corners, cells.ravel(), np.full(len(cells), 9, np.uint8), association={"states": "cell"})
    centres = corners[cells[:, 1:]].mean(axis=1)
    ((view, values),) = pictures(np.array(firsts, float), centres, mesh=mesh)
    across, up = np.floor(pixel_centres(view))
    np.testing.assert_array_equal(values, np.where((across == 1) & (up == 2), np.nan, 6 * up + across))


def test_a_closed_surface_shows_its_near_side():
    polar, azimuth = np.meshgrid(np.linspace(0.02, 3.1, 80), np.linspace(0, 6.25, 120), indexing="ij")
    ring = 1.2 * np.sin(polar) * np.exp(1j * azimuth)
    points = np.stack([ring.real, ring.imag, np.cos(polar)], axis=-1)
    ((view, height),) = pictures(points[..., 2], points)
    radius = np.hypot(*pixel_centres(view)) / 1.2
    assert np.isnan(height[radius > 1.1]).all()
    np.testing.assert_allclose(height[radius < 0.9], np.sqrt(1 - radius[radius < 0.9] ** 2), atol=0.05)
