"""Other libraries. Each module offers:

choices(problem): the values of each of its settings, or None where the library does not apply;
suits(space, **setting): whether the settings go together, and the model is of a bearable size;
fit(space, **setting): a model, whose `size` is that of its state and whose `run(past, drive)` continues the
    rows `past` through the remaining rows of `drive`.
"""

from benchmarks.rivals import dmd, inference, sindy, subspace

RIVALS = {"opinf": inference, "PySINDy": sindy, "PyDMD": dmd, "SIPPY": subspace}
LIBRARIES = {"opinf": "opinf", "PySINDy": "pysindy", "PyDMD": "pydmd", "SIPPY": "sippy_unipi"}
