"""What a simulation offers for steering the tool."""

from met_gui.simulation.engine import Engine


class Flying:
    """A part of ``Simulation``."""

    _engine: Engine
