"""Choose the latent size: try larger ones for as long as that pays, then take the smallest good one."""

import numpy as np

from quadlift.fitting.pool import PLAIN_KINDS, Pool
from quadlift.fitting.scoring import Scored
from quadlift.training.objective import Candidate
from quadlift.training.starts import STRONG

_WAVES = ((1, 2, 3, 4), (5, 6), (8, 10), (12, 16), (20, 24), (32,))
_NETWORK_WAVES = 4
_AS_GOOD, _PROMISING = 1.2, 4  # times the best score
_FITS = 0.05  # an error beyond the noise, above which a model is too small
_GOOD_ENOUGH = 5e-5  # smaller errors do not justify a larger model
_GOOD_ENOUGH_FOR_NETWORKS = 2e-3  # nor the time that large networks take


class SizeSearch:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._study, self._target = pool, pool.study, pool.options.target_error
        self._strong = int((pool.study.observer.strengths > STRONG).sum())
        self._fits = _FITS + pool.study.reduced.mode_noise

    def choose(self) -> tuple[int, str]:
        """Fill the pool, and give the size and the reason for it."""
        self._try_plain_models()
        self._try_networks()
        self._pool.add_refined(self._promising())
        if met := self._sizes_on_target():
            return met[0], f"{met[0]}, the smallest that meets the error asked for."
        if self._study.leaves_span and (networks := self._networks()):
            limit = max(self._fits, 1.5 * min(network.error for network in networks))
            size = min(network.size for network in networks if network.error <= limit)
            return size, f"{size}, the smallest that follows the training data."
        lowest = self._lowest(np.inf)
        noise = min(self._study.reduced.mode_noise, 0.95 * lowest)
        limit = noise**2 + _AS_GOOD**2 * (lowest**2 - noise**2) + _GOOD_ENOUGH**2
        size = min((r.candidate.size for r in self._pool.results if r.score**2 <= limit), default=1)
        return size, f"{size}, the smallest that forecasts about as well as any that was tried."

    def _try_plain_models(self) -> None:
        tried, ranks = 0, (self._strong, len(self._study.observer.strengths))
        for wave in _WAVES:
            # Data that is linear or quadratic as it stands needs exactly its own rank.
            sizes = sorted({*wave, *(rank for rank in ranks if tried < rank < wave[-1])})
            self._pool.add((kind, size, 0) for size in sizes for kind in PLAIN_KINDS)
            earlier, tried = tried or wave[-1] // 2, wave[-1]
            is_gaining = self._lowest(tried) < self._lowest(earlier) / 1.15
            is_too_small = self._strong > tried and self._lowest(tried) > self._fits
            if self._is_done(tried) or self._study.leaves_span or not (is_gaining or is_too_small):
                return

    def _try_networks(self) -> None:
        tried = 3
        for wave in _WAVES[:_NETWORK_WAVES]:
            sizes = [size for size in wave[::-1] if not self._is_done(size)]
            self._pool.add(("network", size, v) for size in sizes for v in range(1 + (1 < size <= 6)))
            earlier, tried = tried, wave[-1]
            best, misfit = self._lowest(np.inf), min((n.error for n in self._networks()), default=0)
            is_best = self._lowest(tried) == best > (self._target or _GOOD_ENOUGH_FOR_NETWORKS)
            is_gaining = is_best and best < self._lowest(earlier) / 1.5 and not self._study.leaves_span
            if not (is_gaining or (self._strong > tried and min(best, misfit) > self._fits)):
                return

    def _promising(self) -> list[Scored]:
        """The best networks of each size, then runners-up, as far as more training could make them win."""
        limit = max(_PROMISING * self._lowest(np.inf), self._target or 0)
        close = [r for r in self._pool.results if r.score <= limit and r.candidate.kind == "network"]
        return sorted(close, key=lambda r: (r is not self._pool.ranked(r.candidate.size)[0], r.score))[:4]

    def _is_done(self, size: int) -> bool:
        """Whether a model no larger than this is already as good as is wanted."""
        return self._lowest(size) < _GOOD_ENOUGH or any(met <= size for met in self._sizes_on_target())

    def _sizes_on_target(self) -> list[int]:
        return [trial.size for trial in self._pool.trials() if self._target and trial.error <= self._target]

    def _networks(self) -> list[Candidate]:
        return [result.candidate for result in self._pool.results if result.candidate.kind == "network"]

    def _lowest(self, up_to: float) -> float:
        return min((r.score for r in self._pool.results if r.candidate.size <= up_to), default=np.inf)
