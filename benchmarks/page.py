"""Puts a part's figures into docs/benchmarks.md, between `<!-- part -->` and `<!-- /part -->`."""

import re
import shutil
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def update(part, text, out):
    """Also copies the pictures that the text shows. A part with no place on the page is left out."""
    before, opening, rest = PAGE.read_text("utf-8").partition(f"<!-- {part} -->\n")
    if opening:
        after = rest[rest.index(f"<!-- /{part} -->") :]
        PAGE.write_text(f"{before}{opening}{text}{after}", "utf-8")
        for picture in re.findall(r"\]\(([\w-]+\.png)\)", text):
            shutil.copy(out / picture, PAGE.parent)
