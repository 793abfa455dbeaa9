"""`fit`: choose among candidate models on held-out data, and say how good the result is."""

from quadlift.fitting.procedure import fit

__all__ = ["fit"]
