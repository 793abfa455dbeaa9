"""The largest data that quadlift takes. Anything larger is refused before a value is read."""

from quadlift.errors import DataError

MAX_ROWS = 50_000_000
MAX_STATE_SIZE = 200_000_000


def check_limits(rows: int, state_size: int) -> None:
    if rows > MAX_ROWS:
        raise DataError(
            f"The data has {rows:,} snapshots, and the limit is {MAX_ROWS:,} over all runs. "
            "Keep every few rows (states[::10], times[::10]) or a part of the record."
        )
    if state_size > MAX_STATE_SIZE:
        raise DataError(
            f"One snapshot has {state_size:,} values, and the limit is {MAX_STATE_SIZE:,}. "
            "Coarsen the grid, or keep fewer fields or a part of the domain."
        )
