"""Turn the records of older model files into those of the current format, one version at a time."""

import re
from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]


def _from_format_1(name: str, fields: Fields) -> tuple[str, Fields]:
    """Its records went by class names: CompressedEncoder is now "compressed encoder"."""
    return re.sub(r"(?<=.)(?=[A-Z])", " ", name).lower(), fields


_MIGRATIONS: list[Callable[[str, Fields], tuple[str, Fields]]] = [_from_format_1]
VERSION = len(_MIGRATIONS) + 1


def migrated(tree: Any, version: int) -> Any:
    """The tree of a file of this version, as the current one would hold it."""
    if isinstance(tree, list):
        return [migrated(item, version) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if isinstance(tree.get("dict"), dict):
        return {"dict": {key: migrated(item, version) for key, item in tree["dict"].items()}}
    if not isinstance(tree.get("fields"), dict):
        return tree
    name, fields = tree["part"], {key: migrated(item, version) for key, item in tree["fields"].items()}
    for migrate in _MIGRATIONS[version - 1 :]:
        name, fields = migrate(name, fields)
    return {"part": name, "fields": fields}
