"""Refine a candidate by shooting: one least-squares problem and one loop for every family."""
