"""From files to a model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import quadlift as ql
from quadlift.cli.options import UNAIDED, DataFiles, Flag, Progress, Reading, given
from quadlift.cli.outputs import Overwrite, check_output
from quadlift.cli.recognition import is_model
from quadlift.cli.story import Verbose, telling
from quadlift.errors import OptionError


@Parameter(name="*", group="Fitting (chosen for you unless given)")
@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The keywords of `quadlift.fit`.

    Args:
        latent_dim: The size of the latent state.
        seed: The same seed gives the same model.
        target_error: Take the smallest size that meets this held-out error, such as 0.01 for 1%.
        dynamics: Bounded dynamics cannot blow up, at some cost in accuracy.
        decoder: The coordinate decoder follows moving fronts, and serves probes.
        hidden_state: Whether to encode from a history, as one snapshot does not determine the future.
        training: The default training, the paper's, or POD with operator inference.
        steps: The number of steps of the paper's training.
        hold: Hold each input sample until the next, rather than interpolate smoothly.
        sparse: Keep the fewest terms that forecast about as well, and print them in the channels' names.
        scheduler: The address of a Dask scheduler to run on.
        checkpoint: A folder for finished steps, from which an interrupted fit resumes.
    """

    latent_dim: int | None = None
    seed: int | None = None
    target_error: float | None = None
    dynamics: Literal["free", "bounded"] | None = None
    decoder: Literal["auto", "compressed", "coordinate"] | None = None
    hidden_state: bool | None = None
    training: Literal["default", "paper", "opinf"] | None = None
    steps: int | None = None
    hold: Annotated[bool | None, Parameter(negative=())] = None
    sparse: Annotated[bool | None, Parameter(negative=())] = None
    progress: Progress = None
    scheduler: str | None = None
    checkpoint: Path | None = None


_UNTUNED = Fitting()


def fit(
    *files: DataFiles,
    out: Path,
    overwrite: Overwrite = False,
    no_checkpoint: Flag = False,
    verbose: Verbose = False,
    fitting: Fitting = _UNTUNED,
    reading: Reading = UNAIDED,
) -> None:
    """Learn a model from snapshots.

    Args:
        out: The model file to write, such as model.quadlift.
        no_checkpoint: Keep nothing on disk from which an interrupted fit could resume.
    """
    from quadlift.readers import read_and_tell

    if no_checkpoint and fitting.checkpoint:
        raise OptionError("Pass --checkpoint or --no-checkpoint, not both.")
    check_output(out, files, is_model, overwrite)
    options = given(fitting)
    if no_checkpoint:
        options["checkpoint"] = False
    data, told = read_and_tell(files, **given(reading))
    print(told, end="\n\n", flush=True)  # first, as the wrong columns are a reason to stop a fit or to fail
    with telling(verbose):
        model = ql.fit(data, **options)
    model.save(out)
    print(model, f"Wrote {out}", sep="\n\n")
