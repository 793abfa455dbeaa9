"""The encoder and decoder as named matrices, with the MATLAB or Python statements that apply them."""

from math import prod
from typing import Any

from quadlift.errors import OptionError
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.functions import history_times
from quadlift.exporting.recipes import Recipe, Sum

MOST_NUMBERS = 10_000_000


def autoencoder_entries(blueprint: Blueprint, for_matlab: bool) -> tuple[dict[str, Any], str]:
    """As much as the file can hold, and a sentence on the rest."""
    model = blueprint.model
    entries: dict[str, Any] = {"start": model.summary.paths[0].latent[0]}
    try:
        entries |= _written_out(blueprint.decoder, "decoder", "y", for_matlab)
    except OptionError as refusal:
        return entries, f"It holds the operators alone. {refusal}"
    if blueprint.encoder:
        entries |= _written_out(blueprint.encoder, "encoder", "z", for_matlab)
        entries["history_times"] = history_times(model)
    return entries, blueprint.omissions


def _written_out(recipe: Recipe, name: str, result: str, for_matlab: bool) -> dict[str, Any]:
    if sum(prod(matrix.shape) for matrix in recipe.matrices) > 2 * MOST_NUMBERS:  # they are stored dense
        raise OptionError(
            f"The {name}'s matrices are too large. Choose fewer values with `probes`, or export to .onnx."
        )
    entries: dict[str, Any] = {}
    times, each, end = ("*", " .* ", "; ") if for_matlab else (" @ ", " * ", "\n")

    def stored(array: Any) -> str:
        entries[key := f"{name}{len(entries) + 1}"] = array
        return key

    def expression(total: Sum) -> str:
        terms = [f"{stored(matrix.toarray())}{times}{vector}" for vector, matrix in total.matrices.items()]
        return " + ".join(terms + ([stored(total.constant)] if total.constant.any() or not terms else []))

    forms = {"copy": "{}", "product": f"({{}}){each}({{}})"}
    lines = [
        f"{step.name} = "
        + forms.get(step.function, f"{step.function}({{}})").format(*map(expression, step.operands))
        for step in recipe.steps
    ]
    lines.append(f"{result} = {expression(recipe.result)}")
    return entries | {name: "".join(line + end for line in lines).strip()}
