"""The training of the coordinate decoder."""
