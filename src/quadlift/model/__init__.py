"""The fitted model, its forecasts, its summary and its file."""

from quadlift.model.drive import Inputs
from quadlift.model.forecast import Forecast
from quadlift.model.model import Model, load
from quadlift.model.summary import Summary

__all__ = ["Forecast", "Inputs", "Model", "Summary", "load"]
