"""Users' names, as messages list them and as formats must keep them apart."""

from collections.abc import Container, Sequence


def listed(names: Sequence[str], most: int = 20) -> str:
    more = [f"and {len(names) - most} more"] if len(names) > most else []
    return ", ".join([*names[:most], *more])


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def unused(wish: str, taken: Container[str]) -> str:
    """The name itself, or else with the lowest number after it that is free."""
    name, number = wish, 1
    while name in taken or not name:
        number += 1
        name = f"{wish}_{number}"
    return name
