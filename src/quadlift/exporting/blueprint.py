"""One description of a model, from which C, FMUs, CasADi functions and files of matrices are all made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.autoencoders.convolutional import ConvolutionalDecoder
from quadlift.autoencoders.coordinate import CoordinateDecoder
from quadlift.errors import OptionError
from quadlift.exporting import functions
from quadlift.exporting.recipes import Recipe, TooLarge
from quadlift.model import Model


@dataclass(frozen=True, eq=False)
class Blueprint:
    """Recipes in the user's units, of the vectors z, u and p or, for the encoder, x, u and p."""

    model: Model
    entries: np.ndarray  # of a flat snapshot, which are the outputs
    target: str  # as refusals name it
    most_numbers: int  # in the matrices of one recipe

    @cached_property
    def decoder(self) -> Recipe:
        model = self.model
        if isinstance(model.decoder, ConvolutionalDecoder):
            raise OptionError(
                f"The convolutional networks of the paper's training cannot go into {self.target}. "
                "Export to .onnx, or fit with the default training."
            )
        if isinstance(model.decoder, CoordinateDecoder):
            each = sum(network.hidden.size for network in model.decoder.networks)
        else:
            each = len(model.decoder.modes)
        try:
            if each * len(self.entries) > self.most_numbers:  # spares the work of finding that out
                raise TooLarge
            return self._of_latent(
                lambda z, drive: functions.decoded(model, z, drive, self.entries), self.most_numbers
            )
        except TooLarge:
            raise OptionError(
                f"The decoder of {len(self.entries):,} values passes the limit of {self.most_numbers:,} "
                f"numbers for {self.target}. Choose fewer values with `probes`, or export to .onnx."
            ) from None

    @cached_property
    def encoder(self) -> Recipe | None:
        """None if it is too large. With a history, x and u hold a row for each of its times, end to end."""
        model, rows = self.model, len(functions.history_times(self.model))
        m, p = len(model.layout.input_names), len(model.layout.parameter_names)

        def encode(x: Any, u: Any, parameters: Any) -> Any:
            xp = x.__array_namespace__()
            drive = functions.standardised(model, xp.reshape(u, (rows, m)), parameters)
            return functions.encoded(model, xp.reshape(x, (rows, -1)), drive)

        if rows * model.layout.size > self.most_numbers:
            return None
        try:
            return Recipe.of(encode, self.most_numbers, x=rows * model.layout.size, u=rows * m, p=p)
        except TooLarge:
            return None

    @cached_property
    def rate(self) -> Recipe:
        dynamics = self.model.dynamics
        return self._of_latent(
            lambda z, drive: functions.rate(dynamics.weights, z, drive) / dynamics.time_unit
        )

    @cached_property
    def lift(self) -> Recipe | None:
        """The latent state on a constructed manifold that has the base states of z."""
        lift = self.model.lift
        return self._of_latent(lambda z, drive: lift(z[:, : lift.base_dim], drive)) if lift else None

    @property
    def omissions(self) -> str:
        """A sentence on what a user will miss, or nothing."""
        limit = f"it passes the limit of {self.most_numbers:,} numbers for {self.target}"
        return "" if self.encoder else f"The encoder is left out, as {limit}. Encode starts in Python."

    def _of_latent(self, function: Any, most_numbers: float = np.inf) -> Recipe:
        model = self.model
        return Recipe.of(
            lambda z, u, p: function(z[None], functions.standardised(model, u[None], p)),
            most_numbers,
            z=model.latent_dim,
            u=len(model.layout.input_names),
            p=len(model.layout.parameter_names),
        )
