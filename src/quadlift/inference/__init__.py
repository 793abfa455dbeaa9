"""What to measure, and what measurements say about a model's parameters."""

from quadlift.inference.calibration import Calibration, calibrate
from quadlift.inference.sensors import place_sensors

__all__ = ["Calibration", "calibrate", "place_sensors"]
