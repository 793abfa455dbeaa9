"""Tables and the figures in them."""

import math


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def rounded(value):
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds):
    if math.isnan(seconds):
        return ""
    return f"{rounded(1000 * seconds)} ms" if seconds < 1 else f"{rounded(seconds)} s"


def percent(error):
    return f"{rounded(100 * error)}%" if math.isfinite(error) else "fails"


def memory(count):
    return f"{count / 2**30:.2f} GiB"
