"""Files in. Each format yields `Contents`, `choice` gives them their parts, `assembly` joins them."""

from quadlift.readers.files import Start, read, read_inputs, read_start
from quadlift.readers.info import describe, read_and_tell

__all__ = ["Start", "describe", "read", "read_and_tell", "read_inputs", "read_start"]
