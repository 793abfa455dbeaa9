"""A model as HTML, for notebooks and for the report page. Every name in it is escaped."""

import re
from html import escape

import numpy as np

from quadlift.model import Model
from quadlift.model.summary import Summary, percent

_LARGEST_OPEN = 5  # latent size; the equations of a larger model are folded away
_MOST_TERMS = 2000  # more would only weigh the page down
_CELL = "padding:.25em 1em .25em 0;text-align:{}"


def model_html(model: Model) -> str:
    summary = model.summary
    topics = {"measured": summary.measured, **summary.choices, "stability": summary.stability}
    notes = "".join(f"<li><b>{escape(k.capitalize())}:</b> {escape(text)}</li>" for k, text in topics.items())
    return (
        f'<div style="max-width:60em"><p><b>{escape(summary.verdict)}</b><br>'
        f"Latent size {model.latent_dim}, for {model.layout.size:,} values a snapshot.</p>"
        f"{errors_html(summary)}{equations_html(model)}<ul>{notes}</ul></div>"
    )


def errors_html(summary: Summary) -> str:
    """The summary's errors, each with a bar on one linear scale."""
    figures = summary.figures()
    full = max([1.0, *(error for error in figures.values() if error < 2)])
    rows = []
    for number, (label, error) in enumerate(figures.items()):
        colour, width = "#a9b1bc" if number else "#1f62c4", 100 * min(np.nan_to_num(error / full, nan=1), 1)
        rows.append(
            f'<tr><td style="{_CELL.format("left")}">{escape(label)}</td>'
            f'<td style="{_CELL.format("right")}">{percent(error)}</td><td style="width:28%;min-width:4em">'
            f'<div style="height:.6em;min-width:2px;width:{width:.1f}%;background:{colour}"></div></td></tr>'
        )
    return f'<table class="errors">{"".join(rows)}</table>'


def equations_html(model: Model) -> str:
    """Those in the user's channels if there are any, and else the latent ones at the mean parameters."""
    if model.summary.equations:
        return f'<pre class="equations">{escape(model.summary.equations)}</pre>'
    layout = model.layout
    parameters = model.dynamics.drive_mean[len(layout.input_names) :]
    system = model.operators(parameters)
    if system.term_count > _MOST_TERMS:
        return f"<p>{escape(system.outline())}</p>"
    equations = re.split(r"\n(?! )", str(system))
    lines = "".join(
        f'<div style="margin:.4em 0;padding-left:4.5em;text-indent:-4.5em">{_typeset(equation)}</div>'
        for equation in equations
    )
    inputs = {f"u{i + 1}": name for i, name in enumerate(layout.input_names)}
    names = [f"{_typeset(symbol)} = {escape(name)}" for symbol, name in inputs.items() if name != symbol]
    names += [
        f"{escape(n)} = {value:.6g}" for n, value in zip(layout.parameter_names, parameters, strict=True)
    ]
    names = [*(_typeset(escape(state)) for state in model.added_states), *names]
    where = f"<p>with {', '.join(names)}</p>" if names else ""
    html = f'<div class="equations" style="font-family:Georgia,serif">{lines}{where}</div>'
    if model.latent_dim <= _LARGEST_OPEN:
        return html
    return f"<details><summary>{model.latent_dim} equations</summary>{html}</details>"


def _typeset(equation: str) -> str:
    """Subscripts, powers and true minus signs, with line breaks only between terms."""
    text = re.sub(r"\b(d?)([zu])(\d+)", r"\1<i>\2</i><sub>\3</sub>", "&nbsp;".join(equation.split()))
    text = re.sub(r"\^(\d+)", r"<sup>\1</sup>", text)
    return re.sub(r"&nbsp;([+-])", r" \1", text).replace("-", "−")
