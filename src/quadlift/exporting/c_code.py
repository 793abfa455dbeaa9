"""A model as one C99 file and its header."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import jinja2
import numpy as np

from quadlift.dynamics.solution import Terms
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.functions import history_times
from quadlift.exporting.labels import MOST_SIGNALS, output_labels
from quadlift.exporting.recipes import Recipe, Sum
from quadlift.model.drive import LONGEST_FORECAST

MOST_NUMBERS = 2_000_000  # some 40 MB of source, which a compiler takes in a few hundred MB
SIGNATURE = "/* Written by quadlift."
_LONGEST_TEXT = 4095  # bytes in a string that every C99 compiler must take


def identifier(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40]
    return plain if plain[:1].isalpha() else f"model_{plain}".rstrip("_")


def header_and_source(blueprint: Blueprint, prefix: str, with_encoder: bool = True) -> tuple[str, str]:
    """The source repeats the header, so that it compiles by itself and under any file name."""
    model, layout, tables = blueprint.model, blueprint.model.layout, _Tables()
    recipes = {"decode": blueprint.decoder, "rate": blueprint.rate, "lift": blueprint.lift}
    recipes["encode"] = blueprint.encoder if with_encoder else None
    names = {"input": layout.input_names, "parameter": layout.parameter_names}
    if len(blueprint.entries) <= MOST_SIGNALS:
        names["output"] = tuple(label.name for label in output_labels(layout, blueprint.entries))
    terms = Terms.of(model.dynamics.weights)
    # The constant one of two factors goes first, which spares their product a sum.
    pairs = np.where(terms.pairs[:, 1:] > model.latent_dim, terms.pairs[:, ::-1], terms.pairs)
    context = {
        "name": prefix,
        "NAME": prefix.upper(),
        "signature": SIGNATURE,
        "model": model,
        "outputs": len(blueprint.entries),
        "names": names,
        "history_times": history_times(model),
        "bodies": {key: tables.body(recipe) for key, recipe in recipes.items() if recipe},
        "tables": tables,
        "terms": terms._replace(pairs=pairs),
        "longest": LONGEST_FORECAST,
    }
    return render("model.h", **context), render("model.c", **context)


def render(template: str, **context: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"array": _array, "text": _text, "number": lambda value: repr(float(value))}
    return templates.get_template(template).render(context)


class _Tables:
    """The constant arrays that the recipes' code refers to."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}  # by type and initialiser
        self.routines: set[str] = set()  # those in use, as compilers warn of any other

    def body(self, recipe: Recipe) -> str:
        """Statements that compute `out` from the recipe's arguments."""
        lines = [f"(void){name};" for name in recipe.arguments]
        for name, function, (first, *others) in recipe.steps:
            size = len(first.constant)
            each = f"for (int i = 0; i < {size}; i++) {name}[i]"
            lines += [f"double {name}[{size}];", *self._sum(name, first)]
            if function == "product":
                lines += [
                    f"double {name}_by[{size}];",
                    *self._sum(f"{name}_by", *others),
                    f"{each} *= {name}_by[i];",
                ]
            elif function != "copy":
                lines.append(f"{each} = {function}({name}[i]);")
        return textwrap.indent("\n".join(lines + self._sum("out", recipe.result)), "    ")

    def _sum(self, target: str, total: Sum) -> list[str]:
        size = len(total.constant)
        start = f"{self._table('double', total.constant)}[i]" if total.constant.any() else "0"
        lines = [f"for (long i = 0; i < {size}; i++) {target}[i] = {start};"]
        for vector, matrix in total.matrices.items():
            if 2 * matrix.nnz > size * matrix.shape[1]:
                routine, operands = "add_dense", [*matrix.shape, self._table("double", matrix.toarray())]
            else:
                entries = matrix.tocoo()
                places = [self._table("unsigned long", indices) for indices in entries.coords]
                routine, operands = "add_sparse", [entries.nnz, *places, self._table("double", entries.data)]
            self.routines.add(routine)
            lines.append(f"{routine}({target}, {', '.join(map(str, operands))}, {vector});")
        return lines

    def _table(self, kind: str, values: np.ndarray) -> str:
        return self.names.setdefault((kind, _array(values)), f"table{len(self.names) + 1}")


def _array(values: Iterable[float]) -> str:
    """An initialiser with every digit. C has no empty arrays."""
    words = [repr(value) for value in np.ravel(np.asarray(values)).tolist()] or ["0"]
    width = max(1, 104 // (2 + max(map(len, words))))
    lines = [", ".join(words[first : first + width]) for first in range(0, len(words), width)]
    return f"{{{lines[0]}}}" if len(lines) == 1 else "{\n    " + ",\n    ".join(lines) + "\n}"


def _text(text: str) -> str:
    """A string literal of the UTF-8 bytes, in which nothing can end it, splice lines or form a trigraph."""
    data = text.encode(errors="replace")[:_LONGEST_TEXT]
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'
