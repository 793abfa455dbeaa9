"""What the names of variables, groups and files say about them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from quadlift.data.units import split_unit

# A capital T, as in T1 or T_out, is more often a temperature.
TIME_NAME = re.compile(
    r"t|tt|ts|tout|t_(s|sec|ms)|t ?/ ?\w+|[tT][_ ]?(span|vec|vals?|values|eval|grid|data|star|train|test|all)"
    r"|(Sim|Solution|Physical|Flow|Elapsed)Time|(?i:t-coordinate|elapsed([_ ].*)?"
    r"|(.*[_ .-])?(time|date|datetime|timestamp)s?([_ ./-].*|\d+|vec|vector|steps|points)?)"
)
PLAIN_TIME_NAME = re.compile(r"t|(?i:((flow|sim|simulation|solution|physical)[-_ ]?)?times?|timevalue)")
TIME_STEP_NAME = re.compile(r"dt|(?i:delta[-_ ]?time|time[-_ ]?step([-_ ]?size)?)")
SPACE_NAME = re.compile(r"[xyz](_?(grid|span|vec)|-coordinate)?|xx|space|grid|lat(itude)?|lon(gitude)?")

_NUMBERED = r"([-_ .]?(id|index|idx|no|nr|num|number|#)\.?)?"
COUNTER_NAME = re.compile(
    r"(?i)(.*[-_ ])?((time)?steps?|iter(ation)?s?|record|sample|scan|seq(uence)?|frame|row|cycle|counter)"
    rf"{_NUMBERED}|index|idx|id|no\.?|nr\.?|#"
)
RUN_WORD = r"run|exp(?:eriment)?|trial|traj(?:ectory)?|episode|case|sim(?:ulation)?|member|reali[sz]ation"
RUN_NAME = re.compile(rf"(?i)({RUN_WORD}){_NUMBERED}")

_DECIMAL = re.compile(r"((?:(?<![^_=/ ])-)?\d+(?:\.\d+)?(?:[eE][-+]\d+)?)")  # as %g prints it
_SETTING = re.compile(
    r"(?:^|(?<=[@,;]))\s*(?:\d+: )?([^\W\d][\w.]*) ?= ?([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)"
    r"(?: ?[^\s,;@\d][^\s,;@]*)?(?=$|[,;])"
)
_WHOLE = re.compile(r"(\d+)")


def name_and_unit(heading: str) -> tuple[str, str | None]:
    """Without the mark that keeps a spreadsheet from computing a heading."""
    return split_unit(re.sub(r"^'(?=[-+=@])", "", heading.strip()))


def settings_in(heading: str) -> tuple[str, dict[str, float]]:
    """Take "T (K) @ t=0.5, k=2" apart into "T (K)" and the numbers."""
    settings = {name: float(value) for name, value in _SETTING.findall(heading)}
    return _SETTING.sub("", heading).strip("@,; "), settings


def leaf_of(path: str) -> str:
    return path.rpartition("/")[2]


def without_numbers(name: str) -> str:
    return _DECIMAL.sub("*", name)


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted by the numbers in them: run2 before run10, and u_5e-05 before u_0.0001."""
    names = list(names)
    return sorted(names, key=dict(zip(names, _parts(names), strict=True)).__getitem__)


def numbers_in(names: Sequence[str]) -> np.ndarray | None:
    """The one number in which the names differ, if they differ in nothing else."""
    parts = _parts(names)
    varying = [column for column in zip(*parts, strict=False) if len(set(column)) > 1]
    if len(set(map(len, parts))) > 1 or len(varying) != 1 or isinstance(varying[0][0], str):
        return None
    return np.array(varying[0])


def _parts(names: Sequence[str]) -> list[tuple[str | float, ...]]:
    """Texts and numbers by turns. Where a1.1 is beside a1.10, the point is no decimal point."""
    for number in (_DECIMAL, _WHOLE):
        parts = [tuple(float(p) if i % 2 else p for i, p in enumerate(number.split(name))) for name in names]
        if len(set(parts)) == len(set(names)):
            break
    return parts
