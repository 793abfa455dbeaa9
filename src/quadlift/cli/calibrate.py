"""Find the parameters of a measured run."""

from dataclasses import replace

import quadlift as ql
from quadlift.cli.options import UNAIDED, DataFiles, Json, ModelFile, Reading, given
from quadlift.cli.outputs import print_json


def calibrate(model: ModelFile, /, *files: DataFiles, json: Json = False, reading: Reading = UNAIDED) -> None:
    """Find the parameters, with their standard deviations, that explain measured runs."""
    fitted = ql.load(model)
    like = replace(fitted.layout, parameter_names=())
    found = ql.calibrate(fitted, ql.read(files, like=like, **given(reading)))
    if json:
        print_json(found.to_dict())
    else:
        print(found)
