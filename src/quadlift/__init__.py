"""Tiny, readable quadratic models of simulations and experiments, learned from snapshots."""
