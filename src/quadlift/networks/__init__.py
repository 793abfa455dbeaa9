"""Large networks at full state size, trained by gradient steps in JAX."""
