"""Measure quadlift, and write a Markdown file for each part. Leave the machine otherwise idle."""

import argparse
import os
import platform
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import page
from benchmarks.measuring import fresh, measure_part

PARTS = {name: name for name in ("speed", "rivals", "paper", "features", "large", "suggestions")}
PARTS["rivals"] = "comparison"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}; all unless given")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="only check that it runs; the figures are void")
    mode.add_argument("--docs", action="store_true", help="also rewrite the figures in docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    machine = f"{os.cpu_count()} {platform.machine()} cores, "
    machine += f"Python {platform.python_version()}, JAX {version('jax')}"
    for name in options.parts or PARTS:
        start = time.perf_counter()
        text = fresh(measure_part, PARTS[name], options.out.resolve(), options.quick)
        command = f"python -m benchmarks {name}{' --quick' * options.quick}"
        text += f"\n\nFrom `{command}`, which took {time.perf_counter() - start:.0f} s on {machine}.\n"
        (options.out / f"{name}.md").write_text(text, "utf-8")
        if options.docs:
            page.update(name, text, options.out)
        print(text, flush=True)


if __name__ == "__main__":
    main()
