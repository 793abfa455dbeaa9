"""Run JAX at full precision and repeatably, without touching its global settings."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# For `jax.jit`. A GPU would otherwise sum in any order, and pick its kernels by timing them.
REPEATABLE = {"xla_gpu_deterministic_ops": True}

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_starting = threading.Lock()


@contextmanager
def exact() -> Iterator[None]:
    """Allow float64, and stop a GPU from rounding float32 products, in this thread and block."""
    import jax

    with _starting:
        # Unless told otherwise, JAX claims three quarters of a GPU's memory when it starts.
        if _PREALLOCATE not in os.environ:
            os.environ[_PREALLOCATE] = "false"
            try:
                jax.devices()
            finally:
                del os.environ[_PREALLOCATE]
    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield
