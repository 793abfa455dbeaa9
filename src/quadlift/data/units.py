"""The unit in a name, and whether two spellings name one unit. Nothing is ever converted."""

import re
from collections import Counter
from collections.abc import Mapping

from quadlift.errors import DataError

_SYMBOLS = {
    "K": r"kelvins?|deg(rees?)?[_ ]?k(elvin)?|°k",
    "degC": r"celsius|deg(rees?)?[_ ]?c(elsius)?|[°�] ?c|℃",
    "degF": r"fahrenheit|deg(rees?)?[_ ]?f(ahrenheit)?|[°�] ?f",
    "deg": r"degrees?",
    "m": r"met(er|re)s?",
    "s": r"sec(ond)?s?",
    "V": r"volts?",
    "Pa": r"pascals?",
    "N": r"newtons?",
    "%": r"percent",
}
# "x(t)" and "u[3]" are names; a unit in round brackets needs a space before it, unless it is a time's.
_UNIT = re.compile(
    r"(.+?)(?:\s*\[(?![\d,]+\])(.*)\]|\s+\[(.*)\]|(?:\s+|(?<=(?i:time))|(?<=^t))\(((?:[^()]|\([^()]*\))*)\))"
)
_FACTOR = re.compile(r"(/?)\s*([^\s\d/*.·^()+-]+|\d[\d.]*(?:e[-+]?\d+)?)(?:\^|\*\*)?([-+]?\d+)?")


def split_unit(name: str) -> tuple[str, str | None]:
    """Take "speed [m/s]" or "time (s)" apart."""
    match = _UNIT.fullmatch(name)
    if not match or "," in (match[4] or ""):  # such as "Point: (0, 1)"
        return name, None
    return match[1], match[2] or match[3] or match[4]


def same_unit(first: str, second: str) -> bool:
    """True for "m/s" and "m s-1", or "K" and "kelvin"."""
    return _factors(first) == _factors(second)


def check_same_unit(name: str, expected: str | None, given: str | None) -> None:
    if expected and given and not same_unit(expected, given):
        raise DataError(
            f"Expected {name!r} in {expected}, but it is in {given}. Convert the values, or, "
            "if the two are one unit, spell them alike."
        )


def unit_in(units: Mapping[str, str], name: str) -> str | None:
    """The u[0] of an array has the unit of u."""
    return units.get(name) or units.get(name.rpartition("[")[0])


def _factors(unit: str) -> dict[str, int]:
    for symbol, spelling in _SYMBOLS.items():
        unit = re.sub(rf"(?i)(?<![a-z])({spelling})(?![a-z])", symbol, unit)
    unit = re.sub(r"/\(([^()]*)\)", lambda below: "/" + re.sub(r"[ *.·]+", "/", below[1]), unit)
    powers = Counter[str]()
    for divides, symbol, power in _FACTOR.findall(unit.translate(str.maketrans("²³", "23"))):
        powers[symbol] += int(power or 1) * (-1 if divides else 1)
    return {symbol: power for symbol, power in powers.items() if power and symbol != "1"}
