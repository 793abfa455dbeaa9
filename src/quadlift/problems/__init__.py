"""Simulated systems to try the method on. Each function returns a `Dataset`."""

from quadlift.problems.shock import burgers
from quadlift.problems.swinging import pendulum
from quadlift.problems.transport import front, pulse
from quadlift.problems.tubular import reactor

__all__ = ["burgers", "front", "pendulum", "pulse", "reactor"]
