"""The settings of a fit, checked before any work starts."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from quadlift.autoencoders.convolutional import arrange
from quadlift.data import Dataset
from quadlift.dynamics import product_count
from quadlift.errors import DataError, OptionError

DynamicsChoice = Literal["free", "bounded"]
DecoderChoice = Literal["auto", "compressed", "coordinate"]
TrainingChoice = Literal["default", "paper", "opinf"]

MAX_LATENT_DIM = 64
MAX_BOUNDED_DIM, MOST_WEIGHTS = 10, 1600  # past these, a step of bounded dynamics costs seconds
MAX_DRIVE = 32
FEWEST_SNAPSHOTS = 6


@dataclass(frozen=True)
class Options:
    latent_dim: int | None
    seed: int
    target_error: float | None
    dynamics: str
    decoder: str
    hidden_state: bool | None
    training: str
    steps: int | None
    hold: bool
    sparse: bool = False

    def __post_init__(self) -> None:
        for name, kind in (
            ("dynamics", DynamicsChoice),
            ("decoder", DecoderChoice),
            ("training", TrainingChoice),
        ):
            if getattr(self, name) not in get_args(kind):
                raise OptionError(f"{name} must be one of {get_args(kind)}, not {getattr(self, name)!r}.")
        for name, least in (("latent_dim", 1), ("seed", 0), ("steps", 1)):
            value = getattr(self, name)
            is_whole = isinstance(value, Integral) and not isinstance(value, bool)
            if not (is_whole and value >= least) and not (value is None and name != "seed"):
                raise OptionError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        if self.hidden_state not in (None, True, False):
            raise OptionError(f"hidden_state must be True, False or None, not {self.hidden_state!r}.")
        if (self.latent_dim or 0) > self.largest_size:
            raise OptionError(
                f"latent_dim is {self.latent_dim}, and the limit for {self.dynamics} dynamics is "
                f"{self.largest_size}. The decoder is nonlinear, so far fewer states do than with POD: "
                "leave latent_dim out to have it chosen."
            )
        self._check_target()
        self._check_training()

    @property
    def largest_size(self) -> int:
        return MAX_BOUNDED_DIM if self.dynamics == "bounded" else MAX_LATENT_DIM

    def check_suits(self, data: Dataset) -> None:
        if not isinstance(data, Dataset):
            raise DataError(f"fit takes a Dataset, not a {type(data).__name__}. Pass Dataset(states, times).")
        shortest, total = min(data, key=len), sum(map(len, data))
        if len(shortest) < 2:
            raise DataError(f"Run {shortest.number} has 1 snapshot, which shows no motion. Leave it out.")
        if total < FEWEST_SNAPSHOTS:
            raise DataError(
                f"The data has {total} snapshots, and a fit needs at least {FEWEST_SNAPSHOTS}, to train "
                "on some and test on the others. Give more snapshots, with time along the first axis."
            )
        if (drive := len(data.layout.input_names + data.layout.parameter_names)) > MAX_DRIVE:
            raise DataError(
                f"The data has {drive} inputs and parameters, and the limit is {MAX_DRIVE}. "
                "Keep those that matter, or their leading principal components."
            )
        size = self.latent_dim or 1
        if self.dynamics == "bounded" and (weights := size * product_count(size, drive)) > MOST_WEIGHTS:
            raise OptionError(
                f"Bounded dynamics of size {size} with {drive} inputs and parameters have {weights:,} "
                f"weights, and the limit is {MOST_WEIGHTS:,}. Use a smaller latent_dim or free dynamics."
            )
        if self.training == "paper":
            arrange(data.layout)

    def _check_target(self) -> None:
        if self.target_error is None:
            return
        if not (isinstance(self.target_error, Real) and 0 < self.target_error < 1):
            raise OptionError(
                f"target_error must lie between 0 and 1 (0.01 is 1%), not {self.target_error!r}."
            )
        if self.latent_dim is not None:
            raise OptionError(
                "target_error chooses the latent size, and latent_dim fixes it. Give one of them."
            )

    def _check_training(self) -> None:
        if self.steps is not None and self.training != "paper":
            raise OptionError(
                'steps sets the length of training="paper". The others stop by themselves: leave it out.'
            )
        if self.sparse and (self.training != "default" or self.dynamics == "bounded"):
            raise OptionError(
                "sparse drops terms from free dynamics in the default training. "
                "Leave out training and dynamics."
            )
        if self.training == "paper" and self.latent_dim is None:
            raise OptionError("The paper's training does not choose the latent size. Give latent_dim.")
        if self.training != "default" and (
            self.dynamics == "bounded" or self.decoder != "auto" or self.hidden_state
        ):
            raise OptionError(
                f'training="{self.training}" is a reference method, with its own decoder and free dynamics. '
                "Leave out dynamics, decoder and hidden_state, or use the default training."
            )
