"""The libraries that only some files and exports need."""

from importlib.util import find_spec

from quadlift.errors import FileError, QuadliftError


def require(user: object, *libraries: str, refusal: type[QuadliftError] = FileError) -> None:
    """`user` is the file or the function that needs them."""
    if missing := " ".join(name for name in libraries if find_spec(name) is None):
        raise refusal(f"{user} needs a library that is missing. Install it with: pip install {missing}")
