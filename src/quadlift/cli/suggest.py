"""Name the runs to simulate next."""

import quadlift as ql
from quadlift.cli.options import Json, ModelFile, Numbers, numbers
from quadlift.cli.outputs import print_json

_MOST_SHOWN = 32  # values of a start


def suggest(
    model: ModelFile,
    /,
    *,
    count: int = 1,
    lowest: Numbers = None,
    highest: Numbers = None,
    json: Json = False,
) -> None:
    """Name the parameters and starts whose runs would improve the model most.

    Args:
        count: How many runs.
        lowest: The lowest parameters to consider, with commas between; unless given, those trained on.
        highest: Likewise, the highest.
    """
    fitted = ql.load(model)
    layout = fitted.layout
    trained = fitted.ranges.drive[:, len(layout.input_names) :]
    within = numbers(lowest, "--lowest") or trained[0], numbers(highest, "--highest") or trained[1]
    runs = [
        (
            dict(zip(layout.parameter_names, [] if values is None else values.tolist(), strict=True)),
            layout.flatten(start).tolist(),
        )
        for values, start in ql.suggest(fitted, count, within=within)
    ]
    if json:
        print_json({"runs": [{"parameters": parameters, "start": start} for parameters, start in runs]})
        return
    for number, (parameters, start) in enumerate(runs, 1):
        shown = [
            *parameters.items(),
            *(zip(layout.entry_names, start, strict=True) if layout.size <= _MOST_SHOWN else ()),
        ]
        print(f"Run {number}: " + ", ".join(f"{name} = {value:.6g}" for name, value in shown))
    if layout.size > _MOST_SHOWN:
        print(f"Each start has {layout.size:,} values, which --json gives.")
