"""Forecasts out, with the names, units and coordinates that came in."""

from quadlift.writers.files import SUFFIXES, check, write

__all__ = ["SUFFIXES", "check", "write"]
