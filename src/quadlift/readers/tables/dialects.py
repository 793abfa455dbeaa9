"""Rewrite as a plain table the few layouts of text that no general rule covers."""

import re

from quadlift.errors import FileError
from quadlift.readers.naming import SPACE_NAME, TIME_NAME, name_and_unit
from quadlift.readers.tables.cells import COMMENT, Lines

_NUMBER = r"[-+.\d][-+.\deEdD]*"
_VECTOR = re.compile(rf"\s*{_NUMBER}\s.*?\({_NUMBER} +{_NUMBER}[ )]")
_FOAM_HEADER = re.compile(r"#\s*(Time\s+\S|Probe[\s\d]+$)")
_TECPLOT_RECORD = re.compile(r"(?i)\s*(title|variables|zone|filetype|datasetauxdata|varauxdata|text)\b")


def as_plain_table(lines: Lines, source: str) -> Lines:
    head = [line for _, line in zip(range(20), lines.values(), strict=False)]
    if head and head[0].startswith("LabVIEW Measurement"):
        return _labview(lines)
    if any(re.match(r"(?i)\s*variables\s*=", line) for line in head):
        return _tecplot(lines, source)
    if _VECTOR.match(next((line for line in lines.values() if not COMMENT.match(line)), "")):
        return _bracketed_vectors(lines)
    return lines


def _quoted(names: list[str]) -> str:
    return " ".join(f'"{name}"' for name in names)


def _labview(lines: Lines) -> Lines:
    """Each segment has a header that ends in a mark, then its headings. The last column holds comments."""
    separator = "\t" if "\t" in "".join(list(lines.values())[:4]) else ","
    plain, width, facts = {}, 0, dict[str, list[str]]()
    for number, line in lines.items():
        key, *cells = line.split(separator)
        if key == "X_Value":
            names = [name.strip() for name in (key, *cells) if name.strip() != "Comment"]
            width, units = len(names), ["", *facts.get("Y_Unit_Label", [])] + [""] * len(names)
            time = "time [s]" if facts.get("X_Dimension", ["Time"])[0] == "Time" else "X_Value"
            plain[number] = separator.join(
                time if name == key else f"{name} [{unit}]" if unit and name[-1:] != ")" else name
                for name, unit in zip(names, units, strict=False)
            )
        elif key[:1].isalpha() or key.startswith("***"):
            facts[key] = cells
            if key in ("X0", "Delta_X") and not width:
                plain[number] = "# " + separator.join([key, *cells])
        else:
            plain[number] = separator.join([key, *cells][:width])
    return plain


def _tecplot(lines: Lines, source: str) -> Lines:
    """Records such as VARIABLES and ZONE may take several lines. A zone's time becomes a column."""
    records: list[tuple[int, str, Lines]] = []
    for number, line in lines.items():
        if _TECPLOT_RECORD.match(line) or not records:
            records.append((number, line, {}))
        elif re.match(r"(?i)\s*([-+.\d]|nan\b)", line):
            records[-1][2][number] = line.replace(",", " ")
        elif not COMMENT.match(line):
            records[-1] = (records[-1][0], f"{records[-1][1]} {line}", records[-1][2])
    at, listed = next((n, text) for n, text, _ in records if re.match(r"(?i)\s*variables", text))
    words = re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", listed.partition("=")[2])
    names, plain = ["".join(word).strip() for word in words], Lines()
    zones = [(number, text, rows) for number, text, rows in records if rows]
    times = [re.search(rf"(?i)solutiontime\s*=\s*({_NUMBER})", text) for _, text, _ in zones]
    is_history = any(TIME_NAME.fullmatch(name_and_unit(name)[0]) for name in names)
    is_field = not is_history and bool(SPACE_NAME.fullmatch(name_and_unit(names[0])[0].lower()))
    is_timed = is_field and all(times)
    if is_field and len(zones) > 1 and not is_timed:
        raise FileError(f"{source} has several zones of points. Give each its SOLUTIONTIME.")
    for (number, text, rows), time in zip(zones, times, strict=True):
        if re.search(r"(?i)=\s*(fe)?block\b|(\bf|zonetype)\s*=\s*fe", text):
            raise FileError(
                f"{source}, line {number}: this Tecplot zone is packed in blocks or has elements. "
                "Export an ordered zone with POINT packing, or VTK files."
            )
        plain |= {n: f"{time[1]} {row}" if time and is_timed else row for n, row in rows.items()}
    return {at: _quoted(["SolutionTime"] * is_timed + names)} | plain


def _bracketed_vectors(lines: Lines) -> Lines:
    """OpenFOAM's "0.1 (1 0 0) (2 0 0)": the brackets go, and each vector's name is spread over its parts."""
    plain = {n: " ".join(re.split(r"[\s(),]+", line)) for n, line in lines.items() if not COMMENT.match(line)}
    first = next(iter(plain))
    sizes = [len(group.split()) or 1 for group in re.findall(r"\(([^()]*)\)|[^\s(),]+", lines[first])][1:]
    headers = [line for n, line in lines.items() if n < first and _FOAM_HEADER.match(line)]
    names = []
    for word in re.findall(r"[^\s(]*\([^()]*\)|\S+", headers[-1].lstrip("# ") if headers else "")[1:]:
        stem, _, members = word.rstrip(")").partition("(")  # forces(pressure viscous), but sum(phi) is a name
        names += (
            [f"{stem}_{m}".lstrip("_") for m in re.split(r"[\s,]+", members)] if " " in members else [word]
        )
    if len(names) != sum(sizes):
        stems = names if len(names) == len(sizes) else map(str, range(len(sizes)))
        names = [
            stem if size == 1 else f"{stem}_{'xyz'[i] if size == 3 else i}"
            for stem, size in zip(stems, sizes, strict=True)
            for i in range(size)
        ]
    return {first - 1: _quoted(["time", *names])} | plain
