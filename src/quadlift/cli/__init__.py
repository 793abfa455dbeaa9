"""The `quadlift` command. Each verb imports what it needs when it runs, so that `--help` stays quick."""

from quadlift.cli.app import main, run

__all__ = ["main", "run"]
