"""Write a few named arrays for MATLAB or NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from quadlift.atomic import PathLike, checked_suffix, replacing

SUFFIXES = (".mat", ".npz")


def write_matrices(path: PathLike, entries: Mapping[str, Any]) -> None:
    """Entries are arrays, texts or tuples of names. MATLAB gets vectors as columns and names as cells."""
    suffix = checked_suffix(path, SUFFIXES)
    text = object if suffix == ".mat" else str
    arrays: dict[str, Any] = {
        name: np.array(value, text) if isinstance(value, tuple) else value for name, value in entries.items()
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".mat":
            from scipy.io import savemat

            savemat(file, arrays, oned_as="column")
        else:
            np.savez(file, **arrays)
