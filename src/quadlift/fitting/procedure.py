"""The steps of a fit, from the user's call to the summarised model."""

import logging
from typing import Any

from quadlift.atomic import PathLike
from quadlift.compression import compress
from quadlift.data import Dataset, split_at_gaps
from quadlift.describing.innovations import with_noise_model
from quadlift.describing.summarising import summarised
from quadlift.fitting.finishing import finish
from quadlift.fitting.reference import as_in_the_paper
from quadlift.model import Model
from quadlift.preparation.record import reduce
from quadlift.preparation.split import split
from quadlift.selection.options import DecoderChoice, DynamicsChoice, Options, TrainingChoice
from quadlift.selection.search import search
from quadlift.selection.study import Study
from quadlift.work import Work, one_blas_thread

_log = logging.getLogger("quadlift")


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
    sparse: bool = False,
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
        sparse: keep the fewest terms that forecast about as well, and print them in the channels' names.
        training: "paper" and "opinf" are the paper's own training and its baseline.
        steps: the number of steps of the paper's training.
        progress: whether to show progress; by default only on a terminal or in a notebook.
        scheduler: the address of a Dask scheduler, or a client; by default the active client, if any.
        checkpoint: a folder for the results that let an interrupted fit resume, or False for none.
    """
    options = Options(
        latent_dim,
        seed,
        target_error,
        dynamics,
        decoder,
        hidden_state,
        training,
        steps,
        bool(hold),
        bool(sparse),
    )
    options.check_suits(data)
    data, gaps = split_at_gaps(data)
    with Work(scheduler, progress, checkpoint) as work:
        parts = split(data)
        compressed = compress(data, work, parts.is_training)
        with one_blas_thread():
            study = Study(data, parts, compressed, record := reduce(data, compressed, parts.training, hold))
            _log.info(
                "Holding out %s. The rest has %d modes, noise of %.2g and a time unit of %.3g",
                *(parts.words, record.rank, record.noise, record.units.time_unit),
            )
            if training == "paper":
                outcome = as_in_the_paper(study, options, work)
            else:
                found = search(study, options, work)
                study, outcome = found.study, finish(found, options, work)
            with work.task("Testing the model", None):
                return work.until_saved(
                    with_noise_model(summarised(study, outcome, gaps, target_error), data)
                )
