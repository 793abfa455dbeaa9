"""A model as the objects of CasADi and of python-control."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.autoencoders.convolutional import ConvolutionalDecoder
from quadlift.dynamics import products
from quadlift.errors import OptionError
from quadlift.exporting import functions
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.files import check_model
from quadlift.exporting.labels import Probes, check_signal_count, chosen_entries, distinct, output_labels
from quadlift.exporting.recipes import Recipe, Sum
from quadlift.extras import require
from quadlift.model import Model

_MOST_NUMBERS = 10_000_000
_MOST_EXPANDED = 20_000  # numbers up to which CasADi's scalar form, which evaluates faster, is quick to build


@dataclass(frozen=True)
class CasadiSystem:
    """Functions of column vectors, in the data's units. An absent u or p has no rows, so `[]` will do.

    `encode` is None if the encoder is too large; with a history, x and u hold its rows end to end.
    """

    rate: Any  # (z, u, p) -> dz/dt
    output: Any  # (z, u, p) -> the flat snapshot, or its values at the probes
    encode: Any  # (x, u, p) -> z


def to_casadi(model: Model, *, probes: Probes = None) -> CasadiSystem:
    """The model as `casadi.Function`s, which take numbers, SX and MX. `probes` chooses the outputs."""
    check_model(model)
    require("to_casadi", "casadi", refusal=OptionError)
    blueprint = Blueprint(model, chosen_entries(model.layout, probes), "CasADi", _MOST_NUMBERS)
    output = _function("output", "y", blueprint.decoder)
    encode = blueprint.encoder and _function("encode", "z", blueprint.encoder)
    return CasadiSystem(_function("rate", "dz", blueprint.rate), output, encode)


def to_control(model: Model, *, probes: Probes = None) -> Any:
    """The model as a `control.NonlinearIOSystem` of the latent state. `probes` chooses the outputs.

    Its `params` are the model's parameters by name, at their means in training unless you set them.
    """
    check_model(model)
    require("to_control", "control", refusal=OptionError)
    import control

    layout, dynamics = model.layout, model.dynamics
    entries, m = chosen_entries(layout, probes), len(layout.input_names)
    check_signal_count(entries, "The system")
    weights = dynamics.weights / dynamics.time_unit

    def drive(u: np.ndarray, params: dict[str, float]) -> np.ndarray:
        return dynamics.standardise(np.append(u[:m], [params[name] for name in layout.parameter_names]))

    def rate(_: float, z: np.ndarray, u: np.ndarray, params: dict[str, float]) -> np.ndarray:
        return weights @ products(np.asarray(z, float), drive(u, params))

    def output(_: float, z: np.ndarray, u: np.ndarray, params: dict[str, float]) -> np.ndarray:
        rows = np.asarray(z, float)[None], drive(u, params)[None]
        if probes is None or isinstance(model.decoder, ConvolutionalDecoder):
            return model.decode_flat(*rows)[0, entries]
        return functions.decoded(model, *rows, entries)

    labels = [*layout.input_names, *(label.name for label in output_labels(layout, entries))]
    names = distinct(labels, lambda name: name.replace(".", "_"))  # a dot there sets off a system's name
    return control.nlsys(
        rate,
        output,
        inputs=names[:m],
        outputs=names[m:],
        states=[f"z{i + 1}" for i in range(model.latent_dim)],
        params=dict(zip(layout.parameter_names, dynamics.drive_mean[m:].tolist(), strict=True)),
    )


def _function(name: str, result: str, recipe: Recipe) -> Any:
    import casadi
    from scipy.sparse import csc_matrix

    arguments = {key: casadi.MX.sym(key, size) for key, size in recipe.arguments.items()}
    known = dict(arguments)
    operations: dict[str, Any] = {"copy": lambda x: x, "product": casadi.times}

    def value(total: Sum) -> Any:
        terms = (
            casadi.DM(csc_matrix(matrix).sorted_indices()) @ known[key]
            for key, matrix in total.matrices.items()
        )
        return sum(terms, casadi.MX(casadi.DM(total.constant)))

    for step in recipe.steps:
        operation = operations.get(step.function) or getattr(casadi, step.function)
        known[step.name] = operation(*map(value, step.operands))
    function = casadi.Function(
        name, list(arguments.values()), [value(recipe.result)], list(arguments), [result]
    )
    numbers = sum(matrix.nnz for matrix in recipe.matrices)
    return function.expand() if numbers <= _MOST_EXPANDED else function
