"""The steps of a fit, from the user's call to the summarised model."""

from typing import Any

import numpy as np

from quadlift.atomic import PathLike
from quadlift.autoencoders.compressed import CompressedDecoder
from quadlift.compression import compress
from quadlift.data import Dataset
from quadlift.fitting.assembly import from_candidate, from_parts, in_energy_frame
from quadlift.fitting.decoders import choose_decoder, with_coordinate_decoder
from quadlift.fitting.options import DecoderChoice, DynamicsChoice, Options, TrainingChoice
from quadlift.fitting.pool import Pool
from quadlift.fitting.search import choose, train_on_everything
from quadlift.fitting.study import Study
from quadlift.fitting.summarising import Outcome, summarised
from quadlift.model import Model
from quadlift.work import Work, one_blas_thread


def fit(
    data: Dataset,
    latent_dim: int | None = None,
    seed: int = 0,
    *,
    target_error: float | None = None,
    dynamics: DynamicsChoice = "free",
    decoder: DecoderChoice = "auto",
    hidden_state: bool | None = None,
    hold: bool = False,
    training: TrainingChoice = "default",
    steps: int | None = None,
    progress: bool | None = None,
    scheduler: Any = None,
    checkpoint: PathLike | bool | None = None,
) -> Model:
    """Learn a quadratic model of `data`. Print the result to see its equations and how far to trust it.

    Args:
        data: one run or several.
        latent_dim: the number of latent states; by default the smallest that forecasts about as well as any.
        seed: the same seed gives the same model.
        target_error: choose the smallest size whose held-out error is at most this (0.01 is 1%).
        dynamics: "bounded" makes every path bounded by construction.
        decoder: "coordinate" decodes at any position and follows moving fronts; "compressed" is faster.
        hidden_state: whether to encode from a history and not from one snapshot; by default found out.
        hold: hold each input sample until the next, in place of a smooth interpolation.
        training: "paper" and "opinf" are the paper's own training and its baseline.
        steps: the number of steps of the paper's training.
        progress: whether to show progress; by default only on a terminal or in a notebook.
        scheduler: the address of a Dask scheduler, or a client; by default the active client, if any.
        checkpoint: a folder for the results that let an interrupted fit resume, or False for none.
    """
    options = Options(
        latent_dim, seed, target_error, dynamics, decoder, hidden_state, training, steps, bool(hold)
    )
    options.check_suits(data)
    with Work(scheduler, progress, checkpoint) as work:
        compressed = compress(data, work)
        with one_blas_thread():
            study = Study(data, compressed, options)
            pool = Pool(study, options, work)
            outcome = (_as_in_the_paper if training == "paper" else _by_search)(pool, work)
            with work.task("Testing the model", None):
                return work.until_saved(summarised(pool, outcome))


def _by_search(pool: Pool, work: Work) -> Outcome:
    study, options = pool.study, pool.options
    ranked, size_reason = choose(pool)
    best = in_energy_frame(ranked[0].candidate)[0]
    tested, decoder_reason = from_candidate(study, best), None
    if options.training == "default":
        table = pool.training_table(tested.latent_dim)
        tested, decoder_reason = choose_decoder(study, tested, table, best.latent, options, work)

    refined, table = train_on_everything(pool, ranked)
    is_retrained = refined.form is not ranked[0].candidate.form
    refined, centre = in_energy_frame(refined)
    final = from_candidate(study, refined)
    if not isinstance(tested.decoder, CompressedDecoder):
        final = with_coordinate_decoder(study, final, table, refined.latent, options.seed, work)
    choices = {
        "kind": _KINDS[refined.kind],
        "latent size": size_reason,
        "state": study.history_reason,
        "decoder": decoder_reason,
    }
    afterwards = "That data also chose among the candidates"
    afterwards += ", and the winner was then trained on it too." if is_retrained else "."
    return Outcome(
        tested, final, {topic: text for topic, text in choices.items() if text}, afterwards, centre
    )


def _as_in_the_paper(pool: Pool, work: Work) -> Outcome:
    from quadlift.training.paper import train_paper

    study, options = pool.study, pool.options
    assert options.latent_dim is not None
    kept = {part.run: np.arange(part.stop) for part in study.training}
    data = Dataset.of(study.data[number] for number in kept)
    drive = [study.reduced.runs[number].drive[rows] for number, rows in kept.items()]
    settings: dict[str, Any] = {"time_unit": study.reduced.units.time_unit, "hold": options.hold}
    settings |= {} if options.steps is None else {"steps": options.steps}
    trained = train_paper(
        data,
        study.compressed.scaling,
        list(kept.values()),
        drive,
        options.latent_dim,
        seed=options.seed,
        work=work,
        **settings,
    )
    model = from_parts(study, *trained, span=2.0)
    kind = "the paper's convolutional autoencoder and one-step training."
    return Outcome(model, model, {"kind": kind}, "This model never trained on that data.", None)


_KINDS = {
    "network": "networks round quadratic dynamics.",
    "bounded network": "networks round bounded quadratic dynamics.",
    "bounded linear": "a linear encoder and decoder round bounded quadratic dynamics.",
    "linear": "a linear model, which forecast at least as well as the networks.",
    "linear operator inference": "POD with linear operator inference, which did as well as the networks.",
    "operator inference": "POD with operator inference.",
}
