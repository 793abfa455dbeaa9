import lifted
import numpy as np
import pytest
from handmade import layout_of, model_of
from untrained import with_coordinate_decoder, with_networks

from quadlift.data import Dataset, Description, Field, Layout

FIELDS = Layout(
    (Field("wave", (3, 4), True, np.arange(12).reshape(3, 4) == 5), Field("heat", (3, 4), unit="K")),
    named=True,
    input_names=("u", "v"),
    parameter_names=("p",),
)


def _driven(z, d):
    return [-0.2 * z[0] - z[1] + d[0] * z[1] + d[1] ** 2, z[0] - 0.2 * z[1] + 0.1 * z[0] ** 2 + d[0] * d[2]]


KINDS = {
    "plain": lambda: model_of(time_unit=1e-3),
    "still": lambda: model_of(lambda z, _: 0 * z, (0.5,), layout_of(())),
    "networks": lambda: with_networks(model_of(_driven, like=FIELDS, time_unit=50.0)),
    "coordinate": lambda: with_coordinate_decoder(model_of(_driven, like=FIELDS)),
    "history": lambda: with_networks(model_of(_driven, like=layout_of((3,), "uv", "p")), (0.2, 0.6)),
    "waves": lambda: lifted.pendulum(),
    "moving lift with a history": lambda: lifted.driven_oscillator(lags=(0.5,)),
    "stiff": lambda: lifted.van_der_pol(500.0),
}


class Case:
    """A model, arguments for it as the exports take them, and what it makes of them in Python."""

    def __init__(self, model):
        self.model, layout, random = model, model.layout, np.random.default_rng(0)
        times = np.append(-model.encoder.lags[::-1], 0)
        inputs = random.uniform(0, 0.1, (len(times), len(layout.input_names)))
        self.u, self.p = inputs[-1], np.full(len(layout.parameter_names), 0.3)
        states = model.decode(model.summary.paths[0].latent[: len(times)], inputs, self.p)
        self.x, self.past_u = layout.flatten(states).ravel(), inputs.ravel()
        if model.needs_history:
            names = Description(input_names=layout.input_names, parameter_names=layout.parameter_names)
            self.z = model.encode(Dataset(states, times, inputs, self.p, description=names))[-1]
        else:
            self.z = model.encode(states, inputs, self.p)[0]
        self.y = layout.flatten(model.decode(self.z, self.u, self.p))
        self.rate = model.operators(self.p).rate(self.z, self.u)


@pytest.fixture(params=KINDS, scope="session")
def case(request):
    return Case(KINDS[request.param]())
