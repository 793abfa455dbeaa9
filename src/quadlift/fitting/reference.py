"""The outcome of the paper's own training, judged on the same windows as any other."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.convolutional import ConvolutionalDecoder, ConvolutionalEncoder, Picture
from quadlift.describing.assembly import encodings, from_parts
from quadlift.describing.assessment import Squares, of_decoder
from quadlift.describing.conservation import conserved_totals
from quadlift.describing.summarising import Outcome
from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import roll
from quadlift.fitting.polishing import polished
from quadlift.model.forecaster import Forecaster
from quadlift.model.summary import percent
from quadlift.preparation.record import Record
from quadlift.preparation.table import Table
from quadlift.selection.options import Options
from quadlift.selection.study import Study
from quadlift.selection.validation import Windows, count_escapes
from quadlift.work import Work

_LAST_SHARE = 1 / 3  # of the steps, which see the held-out data too
_POLISHED_ROWS = 1500


class _Embedding(NamedTuple):
    """A model, with its encodings of all rows of all runs."""

    study: Study
    model: Forecaster
    latent: np.ndarray

    @classmethod
    def of(
        cls, study: Study, encoder: ConvolutionalEncoder, decoder: ConvolutionalDecoder, weights: np.ndarray
    ) -> "_Embedding":
        model = from_parts(study, encoder, decoder, weights)
        return cls(study, model, np.concatenate([encodings(study, model, n) for n in range(len(study.data))]))

    @property
    def law(self) -> Law:
        return Law.quadratic(self.model.dynamics.weights)

    def encoded(self, table: Table) -> np.ndarray:
        return self.latent[np.cumsum([0, *map(len, self.study.data)])[table.run] + table.row]

    def polished_on(self, record: Record) -> "_Embedding":
        table = record.table(_POLISHED_ROWS)
        law = polished(self.law, table, self.encoded(table), record.is_noisy)
        dynamics = replace(self.model.dynamics, weights=law.weights)
        return self._replace(model=replace(self.model, dynamics=dynamics))

    def squares(self, windows: Windows) -> Squares:
        encoded = self.encoded(windows.table)
        path = roll(self.law, windows.table.steps(windows.opening), encoded[windows.opening], 1e-9)
        return of_decoder(self.study, self.model.decoder, windows, path, encoded)


def as_in_the_paper(study: Study, options: Options, work: Work) -> Outcome:
    """The paper trains on every snapshot. So does this, once the held-out ones have measured the error."""
    from quadlift.networks.paper.pairs import Pairs
    from quadlift.networks.paper.training import STEPS, PaperTraining

    def pairs_of(record: Record, picture: Picture | None = None) -> Pairs:
        stops = {part.run: part.stop for part in record.parts}
        rows = [np.arange(stops.get(number, 0)) for number in range(len(study.data))]
        drive, unit = [run.drive for run in record.runs], record.units.time_unit
        return Pairs(study.data, study.compressed.scaling, rows, drive, unit, options.hold, picture)

    assert options.latent_dim is not None
    steps, validation = options.steps or STEPS, study.validation.whole()
    last_steps = int(_LAST_SHARE * steps)
    with work.task("Training as in the paper", steps) as advance:
        pairs = pairs_of(study.training)
        training = PaperTraining(pairs, options.latent_dim, options.seed)
        training.run(pairs, steps - last_steps, advance)
        tested = _Embedding.of(study, *training.result(pairs)).polished_on(study.training)
        pairs = pairs_of(study.everything, pairs.picture)
        training.run(pairs, last_steps, advance)
        trained = _Embedding.of(study, *training.result(pairs))
        final = trained.polished_on(study.everything)

    drive = np.concatenate([run.drive for run in study.training.runs])
    span = 10 * validation.training.table.longest
    return Outcome(
        final.model,
        tested.squares(validation.held_out),
        final.squares(validation.training),
        "It was then trained on that data too.",
        count_escapes(final.law, final.latent, drive, study.training.input_count, span),
        {
            "kind": "the paper's convolutional autoencoder and one-step training.",
            "training": f"{steps:,} steps, the last {last_steps:,} on all the data. The replay's error "
            f"before the operators were polished: {percent(trained.squares(validation.training).error)}.",
        },
        conserved_totals(study),
        remedy=f"train for more `steps` (--steps) than {steps:,}",
    )
