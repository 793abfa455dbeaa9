"""The modelDescription.xml of an FMU."""

from importlib.metadata import version
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np

from quadlift.exporting.labels import Label, distinct
from quadlift.model import Model

# In the order of their value references, under the names that the C code has for the first of each.
KINDS = {
    "INPUT": {"causality": "input"},
    "PARAMETER": {"causality": "parameter", "variability": "tunable"},
    "START": {"causality": "parameter", "variability": "fixed"},
    "OUTPUT": {"causality": "output"},
    "LATENT": {"causality": "local"},
    "TIME": {"causality": "independent"},
}


def model_description(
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
    _add_variables(root, variables, defaults, model.ranges.drive.T)
    indent(root)
    return root


def _add_variables(
    root: Element, variables: list[tuple[str, Label]], defaults: np.ndarray, trained: np.ndarray
) -> None:
    """The first of them have `defaults`, and the very first a `trained` range."""
    listing = SubElement(root, "ModelVariables")
    # Time is the last variable, and keeps its name in any clash.
    time, *names = distinct(["time", *(label.name for _, label in variables[:-1])], _printable)
    for number, ((kind, label), text) in enumerate(zip(variables, [*names, time], strict=True)):
        variable = SubElement(
            listing, "ScalarVariable", {"name": text, "valueReference": str(number)} | KINDS[kind]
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


def _printable(text: str) -> str:
    """XML has no way to write control characters."""
    return "".join(character if character.isprintable() else " " for character in text).strip()
