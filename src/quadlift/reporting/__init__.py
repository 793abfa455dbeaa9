"""One self-contained page that says whether to trust a model."""

from quadlift.reporting.page import report

__all__ = ["report"]
