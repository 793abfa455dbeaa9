"""A model as a co-simulation FMU of FMI 2.0, built from its C code."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import uuid
import zipfile
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np

from quadlift.errors import DataError
from quadlift.exporting import c_code, functions
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.fmu_description import KINDS, model_description
from quadlift.exporting.labels import Label, drive_labels, output_labels
from quadlift.model import Model

_PLATFORMS = {"linux": ("linux", ".so"), "darwin": ("darwin", ".dylib"), "win32": ("win", ".dll")}


def write_fmu(blueprint: Blueprint, parameters: np.ndarray, path: Path) -> str:
    """Write to a path in a scratch folder. Returns sentences on what its user must know."""
    model, name = blueprint.model, c_code.identifier(path.stem)
    per_second = _units_per_second(model)
    description, code = _description_and_code(blueprint, parameters, name, per_second)
    files = {"modelDescription.xml": description, f"sources/{name}.c": code.encode()}
    binaries, failure = _compiled(code, name, path.parent)
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in (files | binaries).items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    remedy = "Compile them in your tool, or set CC to a C compiler and export again."
    notes = [f"It holds sources and no binary, as {failure}. {remedy}"] if failure else []
    if per_second not in (None, 1):
        notes.append(f"Its time is in seconds, as FMI expects, and the model's in {model.layout.clock.unit}.")
    return " ".join(notes)


def _description_and_code(
    blueprint: Blueprint, parameters: np.ndarray, name: str, per_second: float | None
) -> tuple[bytes, str]:
    model, layout = blueprint.model, blueprint.model.layout
    start, offset = _start(blueprint)
    encodes = offset is not None
    outputs = output_labels(layout, blueprint.entries)
    latent = [Label(f"z{i + 1}", None) for i in range(model.latent_dim)]
    starts = [Label(f"start.{text}", unit) for text, unit in (outputs if encodes else latent[: len(start)])]
    time = [Label("time", "s" if per_second else layout.clock.unit)]
    groups = dict(zip(KINDS, [*drive_labels(layout), starts, outputs, latent, time], strict=True))
    defaults = np.concatenate([model.summary.paths[0].inputs[0], parameters, start])

    source = c_code.header_and_source(blueprint, name, encodes)[1]
    description = model_description(model, name, groups, defaults, per_second or 1.0)
    digest = hashlib.sha256(source.encode() + tostring(description)).digest()
    description.set("guid", guid := f"{{{uuid.UUID(bytes=digest[:16])}}}")
    firsts = dict(zip([*groups, "COUNT"], accumulate(map(len, groups.values()), initial=0), strict=True))
    context = {"name": name, "firsts": firsts, "defaults": defaults, "encodes": encodes, "offset": offset}
    code = c_code.render("fmu.c", source=source, guid=guid, time_scale=per_second or 1, **context)
    return tostring(description, "UTF-8", xml_declaration=True), code


def _start(blueprint: Blueprint) -> tuple[np.ndarray, np.ndarray | None]:
    """The first training snapshot and what its encoding misses, or else only its latent or base states."""
    model, first = blueprint.model, blueprint.model.summary.paths[0]
    is_whole = np.array_equal(blueprint.entries, np.arange(model.layout.size))
    # The decoder goes first, as it refuses a model that the encoder cannot be made for.
    if model.needs_history or not (is_whole and blueprint.decoder and blueprint.encoder):
        return first.latent[0, : model.base_dim], None
    drive = functions.standardised(model, first.inputs[:1], first.parameters)
    snapshot = functions.decoded(model, first.latent[:1], drive, blueprint.entries)
    return snapshot, first.latent[0] - functions.encoded(model, snapshot[None], drive)


def _units_per_second(model: Model) -> float | None:
    try:
        return float(model.layout.clock.numbers(np.timedelta64(1, "s")))
    except DataError:  # the times are plain numbers
        return None


def _compiled(code: str, name: str, folder: Path) -> tuple[dict[str, bytes], str]:
    """The binary under its path in the FMU, or else the reason why there is none."""
    compiler = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    compiler = compiler or [found for word in ("cc", "gcc", "clang") if (found := shutil.which(word))][:1]
    if not compiler or sys.platform not in _PLATFORMS:
        return {}, "no C compiler was found for a platform of FMI"
    system, suffix = _PLATFORMS[sys.platform]
    (folder / "source.c").write_text(code, "ascii")
    command = [*compiler, "-std=c99", "-O2", "-shared", "-fPIC", "source.c", "-o", f"binary{suffix}", "-lm"]
    try:
        subprocess.run(command, cwd=folder, capture_output=True, check=True, errors="replace")
        binary = (folder / f"binary{suffix}").read_bytes()
    except (OSError, subprocess.CalledProcessError) as failure:
        return {}, f"{compiler[0]} failed ({(getattr(failure, 'stderr', '') or str(failure)).strip()[:300]})"
    return {f"binaries/{system}{64 if sys.maxsize > 2**32 else 32}/{name}{suffix}": binary}, ""
