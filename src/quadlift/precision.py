"""Run JAX at full precision without touching its global settings."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exact() -> Iterator[None]:
    """Allow float64, and stop a GPU from rounding float32 products, in this thread and block."""
    import jax

    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield
