"""Scale the states and reduce them to a few POD coefficients, in a few passes over the data."""

from quadlift.compression.pod import Compressed, compress, measure_scaling
from quadlift.compression.scaling import Scaling

__all__ = ["Compressed", "Scaling", "compress", "measure_scaling"]
