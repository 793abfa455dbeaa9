"""What a file or a labelled array knows about its numbers, so that results can carry it too."""

from dataclasses import dataclass, field

import numpy as np

from quadlift.data.clock import Clock


@dataclass(frozen=True, eq=False)
class Mesh:
    """Plain arrays from which PyVista rebuilds a grid.

    An unstructured grid has `cells` (VTK's flat connectivity) and `cell_types`; a structured one has
    `dimensions`. `association` says by field name whether values sit at a "point" or in a "cell".
    """

    points: np.ndarray
    cells: np.ndarray | None = None
    cell_types: np.ndarray | None = None
    dimensions: tuple[int, ...] | None = None
    association: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Description:
    """Labels for a `Dataset`. All are optional, and the mappings go by field name.

    `name` is the field name of states given as one array. `dims` and `axes` have an entry for each
    axis of a snapshot; `channel_names` label its last axis and `axis_labels` the others, and `axis_units`
    go by dimension name. `sources` has a string for each run that changes whenever the run's stored values
    do, which lets an interrupted fit skip its first pass. `column_units` go by the name of an input, a
    parameter or a channel.
    """

    name: str = "states"
    units: dict[str, str] = field(default_factory=dict)
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)
    axes: dict[str, tuple[np.ndarray | None, ...]] = field(default_factory=dict)
    channel_names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    clock: Clock | None = None
    mesh: Mesh | None = None
    input_names: tuple[str, ...] = ()
    parameter_names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    axis_units: dict[str, str] = field(default_factory=dict)
    axis_labels: dict[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)
    column_units: dict[str, str] = field(default_factory=dict)
