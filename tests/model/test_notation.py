import re

import numpy as np
import pytest
from lifted import driven_oscillator, pendulum, van_der_pol


@pytest.mark.parametrize("make", [van_der_pol, pendulum, driven_oscillator])
def test_the_printed_added_states_have_the_values_of_the_lift(make):
    model = make()
    path = model.summary.paths[-1]
    values = {f"z{i + 1}": column for i, column in enumerate(path.latent.T)}
    values |= dict(zip(model.layout.parameter_names, path.parameters, strict=True))
    assert len(model.added_states) == model.latent_dim - model.base_dim
    for state in model.added_states:
        name, formula = state.split(" = ")
        formula = re.sub(r"(?<=[\w)]) (?=[\w(])", "*", formula).replace("^", "**")
        written = eval(formula, values | {"cos": np.cos, "sin": np.sin})
        np.testing.assert_allclose(written, values[name], atol=1e-3)
        assert state in str(model)
    assert "<i>z</i><sub>3</sub>&nbsp;=" in model._repr_html_().partition("<p>with")[2]
