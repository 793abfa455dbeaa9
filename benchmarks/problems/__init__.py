"""Simulated problems from textbook equations. `PROBLEMS[name]()` builds one; its docstring names its kind."""

from benchmarks.problems import channels, driven, fields

PROBLEMS = {
    build.__name__: build
    for build in (
        channels.brusselator,
        channels.predators,
        channels.oregonator,
        channels.lorenz,
        channels.glycolysis,
        channels.tumbling,
        driven.suspension,
        driven.valve,
        driven.tanks,
        driven.neuron,
        fields.beam,
        fields.phases,
        fields.nerve,
        fields.vortices,
        fields.flame,
    )
}
