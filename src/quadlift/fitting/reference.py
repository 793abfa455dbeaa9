"""The outcome of the paper's own training, judged on the same windows as any other."""

import numpy as np

from quadlift.data import Dataset
from quadlift.describing.assembly import encodings, from_parts
from quadlift.describing.assessment import Squares, of_decoder
from quadlift.describing.conservation import conserved_totals
from quadlift.describing.summarising import Outcome
from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import roll
from quadlift.selection.options import Options
from quadlift.selection.study import Study
from quadlift.selection.validation import Windows, count_escapes
from quadlift.work import Work


def as_in_the_paper(study: Study, options: Options, work: Work) -> Outcome:
    from quadlift.networks.paper import STEPS, train_paper

    assert options.latent_dim is not None
    record = study.training
    kept = {part.run: np.arange(part.stop) for part in record.parts}
    encoder, decoder, weights = train_paper(
        Dataset.of(study.data[number] for number in kept),
        study.compressed.scaling,
        list(kept.values()),
        [run.drive for run in record.series],
        options.latent_dim,
        seed=options.seed,
        work=work,
        steps=options.steps or STEPS,
        time_unit=record.units.time_unit,
        hold=options.hold,
    )
    model, law = from_parts(study, encoder, decoder, weights), Law.quadratic(weights)
    latent = np.concatenate([encodings(study, model, number) for number in range(len(study.data))])
    offsets = np.cumsum([0, *map(len, study.data)])

    def squares(windows: Windows) -> Squares:
        encoded = latent[offsets[windows.table.run] + windows.table.row]
        path = roll(law, windows.table.steps(windows.opening), encoded[windows.opening], 1e-9)
        return of_decoder(study, decoder, windows, path, encoded)

    validation, drive = study.validation.whole(), np.concatenate([run.drive for run in record.runs])
    return Outcome(
        model,
        squares(validation.held_out),
        squares(validation.training),
        "It never trained on that data.",
        count_escapes(law, latent, drive, record.input_count, 10 * validation.training.table.longest),
        {"kind": "the paper's convolutional autoencoder and one-step training."},
        conserved_totals(study),
    )
