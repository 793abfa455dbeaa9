"""Handmade models whose latent state is a lift of a known system: constructed, or as if learned."""

from dataclasses import replace

import numpy as np
from handmade import layout_of, model_of
from scipy.linalg import qr

from quadlift.autoencoders.compressed import CompressedDecoder, Network
from quadlift.dynamics import product_count, products
from quadlift.dynamics.lift import Lift
from quadlift.dynamics.signal import NO_INPUTS
from quadlift.dynamics.solution import solve


def constructed(rate, lift, start, like=None, *, lags=(), **options):
    """The model of d(base)/dt = rate(base, drive), which `lift` must make quadratic.

    Options are those of `model_of`. With `lags`, the encoder also weighs the snapshots that long ago.
    """
    n, layout = lift.base_dim, like or layout_of((4,))
    seed = model_of(lambda z, _: 0 * z, start, layout, **options)
    dynamics, random = seed.dynamics, np.random.default_rng(0)
    d, r = len(dynamics.drive_mean), n + len(lift.factors) + 2 * lift.angles.shape[1]
    base, drive = np.hsplit(random.uniform(-1.5, 1.5, (3 * product_count(r, d), n + d)), [n])
    rates = np.array(
        [rate(c, dynamics.drive_mean + dynamics.drive_scale * q) for c, q in zip(base, drive, strict=True)]
    )
    lifted_rates = lift(base + 1e-30j * rates, drive).imag * 1e30
    terms = products(lift(base, drive), drive)
    # Many sets of weights agree on the manifold. The pivoted QR takes one with few terms.
    triangle, order = qr(terms / np.linalg.norm(terms, axis=0), mode="r", pivoting=True)
    kept = order[abs(np.diag(triangle)) > 1e-9]
    weights = np.zeros((r, terms.shape[1]))
    weights[:, kept] = np.linalg.lstsq(terms[:, kept], lifted_rates)[0].T
    weights[abs(weights) < 1e-11 * abs(weights).max()] = 0
    np.testing.assert_allclose(terms @ weights.T, lifted_rates, atol=1e-8 * abs(lifted_rates).max())
    return with_lift(seed, lift, weights, lags)


def with_lift(seed, lift, weights, lags=()):
    """`seed`, a handmade model of the base states, with the dynamics `weights` on their lift."""
    n, r, encoder = lift.base_dim, len(weights), seed.encoder
    shares = np.append(1, np.full(len(lags), 0.01))[:, None]
    encoder = replace(
        encoder,
        lift=lift,
        lags=np.array(lags, float),
        centre=np.tile(encoder.centre, len(shares)),
        mixing=np.kron(shares, encoder.mixing),
    )
    output = np.insert(seed.decoder.network.output, [1 + n] * (r - n), 0, axis=0)
    decoder = CompressedDecoder(seed.decoder.modes, Network(np.zeros((1, 0)), output))
    return _retrained(
        replace(seed, encoder=encoder, decoder=decoder, dynamics=replace(seed.dynamics, weights=weights)),
        lambda path, drive: lift(path.latent[:1], drive[None])[0],
    )


def monomials(base_dim, *factors, drive=0):
    """Factors index (1, base, drive)."""
    degree = max(map(len, factors))
    padded = [[*row, *[0] * (degree - len(row))] for row in factors]
    return Lift(base_dim, np.array(padded), np.zeros((1 + base_dim + drive, 0)))


def van_der_pol(damping=1.0, **options):
    """z = (x, y, x²). Its cycle at a damping of 1 has period 6.66329."""

    def rate(z, _):
        return [z[1], damping * (1 - z[2]) * z[1] - z[0], 2 * z[0] * z[1]]

    weights = model_of(rate, (0, 0, 0), span=1e-3).dynamics.weights
    return with_lift(
        model_of(lambda z, _: 0 * z, (0.5, 0), layout_of((4,)), **options), monomials(2, (1, 1)), weights
    )


def pendulum(friction=0.2, start=(2.8, 0), **options):
    """z = (θ, ω, cos θ, sin θ), with a torque as its input."""
    lift = Lift(2, np.zeros((0, 1), int), np.eye(4, 1, -1))
    return constructed(
        lambda c, drive: [c[1], drive[0] - np.sin(c[0]) - friction * c[1]],
        lift,
        start,
        layout_of((4,), ["torque"]),
        **{"drives": [[-0.1], [0.1]]} | options,
    )


def driven_oscillator(**options):
    """x'' = (μ - x²) x' - k x + u, with k = 1 + μ/2. Its lift (x, y, x², μx) moves with the parameter μ."""

    def rate(c, drive):
        u, mu = drive
        return [c[1], (mu - c[0] ** 2) * c[1] - (1 + mu / 2) * c[0] + u]

    layout, lift = layout_of((4,), ["u"], ["mu"]), monomials(2, (1, 1), (1, 4), drive=2)
    return constructed(rate, lift, (0.8, 0), layout, **{"drives": [[-0.1, -0.3], [0.1, 0.5]]} | options)


def as_learned(model, pull):
    """A model of z = (x, y, x²) that does not know its lift, and is drawn to it at the rate `pull`."""
    weights = model.dynamics.weights.copy()
    weights[2, [3, 4]] += -pull, pull  # the terms in z3 and in x²
    # tanh(a + b x) + tanh(a - b x) - 2 tanh(a) is a parabola, for small b.
    gain, a, b = model.encoder.network.output[1, 0], 0.5, 2e-3
    curve = 1 / (-2 * np.tanh(a) / np.cosh(a) ** 2 * b**2)
    output = np.zeros((5, 3))
    output[1:3, :2], output[:, 2] = gain * np.eye(2), curve * np.array([-2 * np.tanh(a), 0, 0, 1, 1])
    network = Network(np.array([[a, a], [b * gain, -b * gain]]), output)
    return replace(
        model,
        encoder=replace(model.encoder, lift=None, network=network),
        dynamics=replace(model.dynamics, weights=weights),
    )


def _retrained(model, start_of):
    dynamics, paths = model.dynamics, []
    for path in model.summary.paths:
        drive = dynamics.standardise(np.append(path.inputs[0], path.parameters))
        solution = solve(
            dynamics.weights,
            start_of(path, drive)[None],
            path.times / dynamics.time_unit,
            NO_INPUTS,
            drive[None],
        )
        paths.append(path._replace(latent=solution.latent[0]))
    visited = np.concatenate([path.latent for path in paths])
    ranges = model.ranges._replace(latent=np.array([visited.min(axis=0), visited.max(axis=0)]))
    return replace(model, ranges=ranges, summary=replace(model.summary, paths=tuple(paths)))
