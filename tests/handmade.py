"""Real models with known dynamics, built in a moment and without training."""

import warnings
from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network
from quadlift.compression import Scaling
from quadlift.data import Dataset, Field, Layout
from quadlift.dynamics import Dynamics, product_count, products
from quadlift.dynamics.law import Law
from quadlift.errors import ExtrapolationWarning
from quadlift.model import Model, Summary
from quadlift.model.bands import Bands, Growth
from quadlift.model.committee import Committee, Member
from quadlift.model.ranges import Ranges
from quadlift.model.summary import LatentPath, Trial


def spiral(z, drive):
    """Size 2: a stable focus at 0 with eigenvalues -0.1 ± i, pushed along z1 by every input and parameter."""
    return [-0.1 * z[0] - z[1] + drive.sum(), z[0] - 0.1 * z[1]]


def oscillator(z, drive):
    """Size 3: a focus at 0 that grows at μ, the last of the drive or else 1/4, and for μ > 0 a cycle.

    The cycle has radius √μ, z3 = μ and period 2π.
    """
    growth = (drive[-1] if len(drive) else 0.25) - z[2]
    return [growth * z[0] - z[1], z[0] + growth * z[1], z[0] ** 2 + z[1] ** 2 - z[2]]


def layout_of(shape=(12,), inputs=(), parameters=()):
    """One unnamed field, with inputs and parameters of these names."""
    return Layout((Field("states", shape),), input_names=tuple(inputs), parameter_names=tuple(parameters))


def model_of(rate=spiral, start=(0.5, 0.0), like=None, *, drives=None, span=30.0, time_unit=1.0, **summary):
    """The model with dz/dt = rate(z, drive) / time_unit, where `rate` is quadratic.

    The drive is the inputs, then the parameters. `like` is a Layout or a Dataset, with at least as many
    values as `start`. The model claims to have trained on a run from `start` for each constant drive in
    `drives`, each `span` time units long. Other keywords replace fields of its Summary.
    """
    layout = layout_of() if like is None else getattr(like, "layout", like)
    r, n, m = len(start), layout.size, len(layout.input_names)
    d = m + len(layout.parameter_names)
    drives = np.array(np.outer([0.1, 0.4] if d else [0], np.ones(d)) if drives is None else drives, float)
    random = np.random.default_rng(0)

    mean, scale = drives.mean(axis=0), np.where(np.ptp(drives, axis=0) > 0, drives.std(axis=0), 1)
    points = random.normal(size=(3 * product_count(r, d), r + d))
    rates = [rate(point[:r], mean + scale * point[r:]) for point in points]
    weights = np.linalg.lstsq(products(points[:, :r], points[:, r:]), np.array(rates, float))[0].T
    weights[abs(weights) < 1e-12 * abs(weights).max()] = 0

    modes = np.linalg.qr(np.cos(np.outer(np.arange(n) + 0.5, np.arange(r)) * np.pi / n))[0].T
    encoder = CompressedEncoder(modes, np.zeros(0), np.zeros(r + d), np.eye(r + d, r), _affine(r, r, n**-0.5))
    decoder = CompressedDecoder(modes, _affine(r + d, r, n**0.5))
    scaling = Scaling(np.linspace(1, 2, n), np.full(n, 0.5))
    dynamics = Dynamics(weights, time_unit, mean, scale)
    limits = np.array([drives.min(axis=0), drives.max(axis=0)])

    def assemble(latent_limits, paths):
        ranges = Ranges(latent_limits, limits, 0.01)
        return Model(layout, scaling, encoder, decoder, dynamics, 6 * time_unit, ranges, _summary(r, paths))

    def _summary(size, paths):
        fields = {
            "error": 0.004,
            "reconstruction_error": 0.001,
            "noise": 0.0,
            "baseline_error": 0.3,
            "mean_error": 1.0,
            "training_error": 0.002,
            "measured": "a free run over the last fifth of each run, which was held out",
            "choices": {"latent size": f"{size}, the smallest that forecasts about as well as any"},
            "sizes": tuple(Trial(k, "quadratic", 0.004 * 8.0 ** (size - k)) for k in range(1, size + 1)[-3:]),
            "step": span * time_unit / 300,
            "long_runs": 16,
            "escapes": 0,
            "ball": None,
            "singular_values": 0.3 ** np.arange(min(n, 20)),
            "paths": paths,
            "fingerprints": (),
        }
        return Summary(**fields | summary)

    draft, times, paths = assemble(np.zeros((2, r)), ()), np.linspace(0, span, 301) * time_unit, []
    for drive in drives:
        inputs = np.tile(drive[:m], (len(times), 1))
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            latent = draft.integrate(start, times, inputs, drive[m:]).latent
        paths.append(LatentPath(times, latent, inputs, drive[m:]))
    visited = np.concatenate([path.latent for path in paths])
    return assemble(np.array([visited.min(axis=0), visited.max(axis=0)]), tuple(paths))


def with_bands(model, error=0.01, noise=0.0, doubt=0.0):
    """As if its error had grown evenly to `error` over its runs, and refits changed its law by `doubt`."""
    growth = Growth(np.array([1e-9, np.ptp(model.summary.paths[0].times)]), np.array([0, error]), 1.0)
    weights, r = model.dynamics.weights, model.latent_dim
    decoder = _affine(r + len(model.dynamics.drive_mean), r, 1.0)
    own, refit = (Member(Law.quadratic(weights * change), decoder) for change in (1, 1 + doubt))
    return replace(model, bands=Bands(growth, growth, noise, None, Committee(own, (refit,), 0.0, 0, 1.0)))


def data_of(model):
    """The runs that a handmade model claims to have trained on, which it reproduces exactly."""
    paths, layout = model.summary.paths, model.layout
    runs = Dataset(
        [model.decode(path.latent, path.inputs, path.parameters) for path in paths],
        [path.times for path in paths],
        [path.inputs for path in paths] if layout.input_names else None,
        [path.parameters for path in paths] if layout.parameter_names else None,
    )
    return Dataset.of(runs, layout)


def _affine(inputs, outputs, gain):
    return Network(np.zeros((1, 0)), gain * np.eye(1 + inputs, outputs, -1))
