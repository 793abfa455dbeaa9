"""Train the coordinate decoder along a known latent path, on sampled points."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from quadlift import parts
from quadlift.autoencoders.coordinate import CoordinateDecoder, CoordinateNetwork, domains_of
from quadlift.compression import Scaling
from quadlift.data import Dataset
from quadlift.networks.coordinate.points import Pool, Samples, batches
from quadlift.networks.coordinate.soap import soap
from quadlift.networks.descent import Descent, clip_spikes
from quadlift.networks.rows import TrainingRows
from quadlift.precision import REPEATABLE, exact
from quadlift.work import Work, report

NETWORKS, WIDTH, DEPTH = 2, 32, 7
RATE, WARM_UP_STEPS, DECAY_FROM = 8e-3, 100, 0.2
BATCH, ROUND_STEPS, CANDIDATES = 512, 200, 65_536
GOOD_ERROR = 2e-3  # below the error of any latent path that needs this decoder

_DIRECTION = optax.chain(clip_spikes(), soap())


def planned_steps(values: int) -> int:
    """The steps for data of this many values: finer grids hold sharper features, which take longer."""
    return int(np.clip(300 * values**0.25, 3_000, 32_000))


def train_coordinate_decoder(
    data: Dataset,
    scaling: Scaling,
    rows: list[np.ndarray],
    latent: list[np.ndarray],
    drive: list[np.ndarray],
    *,
    seed: int,
    work: Work,
    steps: int | None = None,
    key: str | None = None,
) -> CoordinateDecoder:
    """Fit the `rows` of each run, given the latent state and the drive at those rows.

    `steps` is the most that are taken, by default `planned_steps`. There is no warm start: a network
    that is trained twice grows sharper than its data, and is worse between the snapshots.
    With a `key` that identifies the data, the networks are checkpointed.
    """
    random = np.random.default_rng(seed)
    states = np.hstack([np.concatenate(latent), np.concatenate(drive)])
    decoder = _without_networks(data, scaling, states)
    pool = Pool(TrainingRows(data, rows), states, decoder, random, work)
    steps = steps or planned_steps(len(states) * data.layout.size)
    train = partial(_train, pool, len(decoder.value_scaling.mean), -(-steps // ROUND_STEPS))
    key = key and parts.digest([key, rows, states, seed, steps])
    networks = work.map(train, random.spawn(NETWORKS), "Training the coordinate decoder", key)
    return replace(decoder, networks=tuple(networks))


def _train(pool: Pool, channels: int, rounds: int, random: np.random.Generator) -> CoordinateNetwork:
    with exact():
        descent = Descent(_loss, _DIRECTION, _initial_network(pool.draw(1, random), channels, random))
        errors: list[float] = []
        done = 0
        while done < rounds:
            candidates = pool.draw(CANDIDATES, random)
            misses = np.asarray(_misses_in_tiles(descent.weights, candidates))
            errors.append(np.sqrt(np.mean(candidates.weight * misses**2)))
            # Once converged, only the noise of the steps is left, and a quick decay removes it.
            stride = min(4 if _has_converged(errors, rounds) else 1, rounds - done)
            progress = (done + stride * np.arange(ROUND_STEPS) / ROUND_STEPS) / rounds
            taken = (len(errors) - 1) * ROUND_STEPS + np.arange(1, ROUND_STEPS + 1)
            rates = RATE * np.minimum(taken / WARM_UP_STEPS, (1 - progress) / (1 - DECAY_FROM)).clip(max=1)
            descent.run(batches(candidates, misses, (ROUND_STEPS, BATCH), random), rates)
            done += stride
            report(done / rounds)
        return jax.device_get(descent.weights)


def _has_converged(errors: list[float], rounds: int) -> bool:
    """Whether the error is small, or has not fallen for a quarter of the planned rounds, as under noise."""
    patience = max(rounds // 4, 5)
    earlier, lately = errors[-2 * patience : -patience], errors[-patience:]
    stalled = len(errors) > 2 * patience and np.median(lately) > 0.98 * np.median(earlier)
    return bool(errors[-1] < GOOD_ERROR or stalled)


def _without_networks(data: Dataset, scaling: Scaling, states: np.ndarray) -> CoordinateDecoder:
    """The network learns whole values, not deviations from the mean, in which each front leaves a step."""
    domains = domains_of(data.layout.fields)
    channel = np.concatenate([channels.start + domain.channel for domain, channels in domains])
    cells = np.bincount(channel, minlength=domains[-1][1].stop).clip(min=1)
    mean = np.bincount(channel, scaling.mean, len(cells)) / cells
    variance = (
        np.bincount(channel, scaling.scale**2 + (scaling.mean - mean[channel]) ** 2, len(cells)) / cells
    )
    spread = states.std(axis=0)
    varies = spread > 1e-9 * abs(states).max(axis=0)
    state_scaling = Scaling(states.mean(axis=0), np.where(varies, spread, 1.0))
    return CoordinateDecoder(data.layout.fields, scaling, state_scaling, Scaling(mean, variance**0.5), ())


def _initial_network(example: Samples, channels: int, random: np.random.Generator) -> CoordinateNetwork:
    def normal(*shape: int, size: float) -> np.ndarray:
        return (size * random.standard_normal(shape)).astype(np.float32)

    states, dimension = example.state.shape[1], example.point.shape[1]
    return CoordinateNetwork(
        state=normal(1 + states, WIDTH, size=1 / np.sqrt(states)),
        position=normal(dimension, WIDTH, size=2 / np.sqrt(dimension)),
        hidden=normal(DEPTH - 1, 1 + WIDTH, WIDTH, size=0.7 / np.sqrt(WIDTH)),
        output=np.zeros((1 + WIDTH, channels), np.float32),
    )


def _misses(network: CoordinateNetwork, samples: Samples) -> jax.Array:
    outputs = network(samples.state, samples.point)
    wanted = samples.channel[:, None] == jnp.arange(outputs.shape[1])
    return jnp.where(wanted, outputs, 0).sum(axis=1) - samples.value


def _loss(network: CoordinateNetwork, samples: Samples) -> jax.Array:
    return jnp.mean(samples.weight * _misses(network, samples) ** 2)


@partial(jax.jit, compiler_options=REPEATABLE)
def _misses_in_tiles(network: CoordinateNetwork, samples: Samples) -> jax.Array:
    tiles = jax.tree.map(lambda column: column.reshape(-1, 1024, *column.shape[1:]), samples)
    return jax.lax.map(lambda tile: _misses(network, tile), tiles).ravel()
