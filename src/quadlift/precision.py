"""Run JAX at full precision and repeatably, without touching its global settings."""

from collections.abc import Iterator
from contextlib import contextmanager

# For `jax.jit`. A GPU would otherwise sum in any order, and pick its kernels by timing them.
REPEATABLE = {"xla_gpu_deterministic_ops": True}


@contextmanager
def exact() -> Iterator[None]:
    """Allow float64, and stop a GPU from rounding float32 products, in this thread and block."""
    import jax

    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield
