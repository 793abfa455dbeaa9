"""Forecasts out, with the names, units and coordinates that came in."""

from quadlift.writers.files import SUFFIXES, bound_paths, check, write

__all__ = ["SUFFIXES", "bound_paths", "check", "write"]
