"""Run the Python blocks of each page, top to bottom, in one namespace and an empty folder."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(
    r"^(?P<skip> *<!-- not run -->\n)?(?P<indent> *)```python\n(?P<code>.*?)^(?P=indent)```", re.M | re.S
)


def python_blocks(text):
    """Each block that should run, after enough blank lines that tracebacks give the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, block.start("code")) + textwrap.dedent(block["code"])
        for block in BLOCK.finditer(text)
        if not block["skip"]
    ]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page: blocks for page in PAGES if (blocks := python_blocks(page.read_text("utf-8")))}


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for block in EXAMPLES[page]:
        exec(compile(block, str(page), "exec"), namespace)


def test_only_unmarked_python_blocks_are_run():
    page = "```python\na\n```\n<!-- not run -->\n```python\nb\n```\n"
    page += "```sh\nc\n```\n- item\n  ```python\n  d\n  ```\n"
    assert python_blocks(page) == ["\na\n", "\n" * 12 + "d\n"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
