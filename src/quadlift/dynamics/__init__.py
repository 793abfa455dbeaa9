"""The quadratic latent equation: its forms, its inputs and its solution."""

from quadlift.dynamics.polynomial import Dynamics, product_count, products, rk4_step
from quadlift.dynamics.system import QuadraticSystem

__all__ = ["Dynamics", "QuadraticSystem", "product_count", "products", "rk4_step"]
