"""A model as a co-simulation FMU of FMI 2.0, built from its C code."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import uuid
import zipfile
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from quadlift.errors import DataError
from quadlift.exporting import c_code, functions
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.labels import Label, distinct, drive_labels, output_labels
from quadlift.model import Model

_PLATFORMS = {"linux": ("linux", ".so"), "darwin": ("darwin", ".dylib"), "win32": ("win", ".dll")}
_KINDS = {
    "INPUT": {"causality": "input"},
    "PARAMETER": {"causality": "parameter", "variability": "tunable"},
    "START": {"causality": "parameter", "variability": "fixed"},
    "OUTPUT": {"causality": "output"},
    "LATENT": {"causality": "local"},
    "TIME": {"causality": "independent"},
}


def write_fmu(blueprint: Blueprint, parameters: np.ndarray, path: Path) -> str:
    """Write to a path in a scratch folder. Returns sentences on what its user must know."""
    model, name = blueprint.model, c_code.identifier(path.stem)
    first, layout = model.summary.paths[0], model.layout
    outputs, latent = (
        output_labels(layout, blueprint.entries),
        [Label(f"z{i + 1}", None) for i in range(model.latent_dim)],
    )
    encodes = not model.needs_history and np.array_equal(blueprint.entries, np.arange(layout.size))
    source = c_code.header_and_source(blueprint, name, encodes)[1]
    encodes = encodes and blueprint.encoder is not None
    start, offset = first.latent[0, : model.lift and model.lift.base_dim], None
    if encodes:
        drive = functions.standardised(model, first.inputs[:1], first.parameters)
        start = functions.decoded(model, first.latent[:1], drive, blueprint.entries)
        offset = first.latent[0] - functions.encoded(model, start[None], drive)

    per_second = _units_per_second(model)
    starts = [Label(f"start.{text}", unit) for text, unit in (outputs if encodes else latent[: len(start)])]
    time = [Label("time", "s" if per_second else layout.clock.unit)]
    groups = dict(zip(_KINDS, [*drive_labels(layout), starts, outputs, latent, time], strict=True))
    defaults = np.concatenate([first.inputs[0], parameters, start])
    description = _description(model, name, groups, defaults, per_second or 1.0)
    digest = hashlib.sha256(source.encode() + tostring(description)).digest()
    description.set("guid", f"{{{uuid.UUID(bytes=digest[:16])}}}")
    firsts = dict(zip([*groups, "COUNT"], accumulate(map(len, groups.values()), initial=0), strict=True))
    context = {"name": name, "firsts": firsts, "defaults": defaults, "encodes": encodes, "offset": offset}
    code = c_code.render(
        "fmu.c", source=source, guid=description.get("guid"), time_scale=per_second or 1, **context
    )

    files = {
        "modelDescription.xml": tostring(description, "UTF-8", xml_declaration=True),
        f"sources/{name}.c": code.encode(),
    }
    binaries, failure = _compiled(code, name, path.parent)
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in (files | binaries).items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    remedy = "Compile them in your tool, or set CC to a C compiler and export again."
    notes = [f"It holds sources and no binary, as {failure}. {remedy}"] if failure else []
    if per_second not in (None, 1):
        notes.append(f"Its time is in seconds, as FMI expects, and the model's in {layout.clock.unit}.")
    return " ".join(notes)


def _units_per_second(model: Model) -> float | None:
    try:
        return float(model.layout.clock.numbers(np.timedelta64(1, "s")))
    except DataError:  # the times are plain numbers
        return None


def _description(
    model: Model, name: str, groups: dict[str, list[Label]], defaults: np.ndarray, per_second: float
) -> Element:
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=name,
        description=_printable(model.summary.verdict),
        generationTool=f"quadlift {version('quadlift')}",
        variableNamingConvention="flat",
    )
    abilities = (
        "canHandleVariableCommunicationStepSize",
        "canNotUseMemoryManagementFunctions",
        "canGetAndSetFMUstate",
        "canSerializeFMUstate",
    )
    interface = SubElement(root, "CoSimulation", dict.fromkeys(abilities, "true"), modelIdentifier=name)
    SubElement(SubElement(interface, "SourceFiles"), "File", name=f"{name}.c")
    variables = [(kind, label) for kind, labels in groups.items() for label in labels]
    if units := sorted({_printable(label.unit) for _, label in variables if label.unit}):
        SubElement(root, "UnitDefinitions").extend([Element("Unit", name=unit) for unit in units])
    SubElement(SubElement(root, "LogCategories"), "Category", name="logStatusError")
    span, step = float(np.ptp(model.summary.paths[0].times)), float(model.summary.step)
    SubElement(
        root,
        "DefaultExperiment",
        startTime="0",
        stopTime=repr(span / per_second),
        stepSize=repr(step / per_second),
    )

    listing, trained = SubElement(root, "ModelVariables"), model.ranges.drive.T
    # Time is the last variable, and keeps its name in any clash.
    time, *names = distinct(["time", *(label.name for _, label in variables[:-1])], _printable)
    for number, ((kind, label), text) in enumerate(zip(variables, [*names, time], strict=True)):
        variable = SubElement(
            listing, "ScalarVariable", {"name": text, "valueReference": str(number)} | _KINDS[kind]
        )
        real = SubElement(variable, "Real", {"unit": _printable(label.unit)} if label.unit else {})
        if number < len(defaults):
            real.set("start", repr(float(defaults[number])))
        if number < len(trained):
            variable.set("description", "Trained from {:.6g} to {:.6g}".format(*trained[number]))
    structure = SubElement(root, "ModelStructure")
    outputs = [str(index) for index, (kind, _) in enumerate(variables, 1) if kind == "OUTPUT"]
    for section in ("Outputs", "InitialUnknowns"):
        SubElement(structure, section).extend([Element("Unknown", index=index) for index in outputs])
    indent(root)
    return root


def _printable(text: str) -> str:
    """XML has no way to write control characters."""
    return "".join(character if character.isprintable() else " " for character in text).strip()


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
