"""Measure quadlift, and write a Markdown file for each part. Leave the machine otherwise idle."""

import argparse
import os
import platform
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import comparison, features, large, paper, speed, suggestions

PARTS = {
    "speed": speed,
    "rivals": comparison,
    "paper": paper,
    "features": features,
    "large": large,
    "suggestions": suggestions,
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}; all unless given")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    parser.add_argument("--quick", action="store_true", help="only check that it runs; the figures are void")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    machine = f"{os.cpu_count()} {platform.machine()} cores, "
    machine += f"Python {platform.python_version()}, JAX {version('jax')}"
    for name in options.parts or PARTS:
        start = time.perf_counter()
        text = PARTS[name].measure(options.out.resolve(), options.quick)
        command = f"python -m benchmarks {name}{' --quick' * options.quick}"
        text += f"\n\nFrom `{command}`, which took {time.perf_counter() - start:.0f} s on {machine}.\n"
        (options.out / f"{name}.md").write_text(text, "utf-8")
        print(text, flush=True)


if __name__ == "__main__":
    main()
