"""What a simulation offers for its base, payloads, constraints and beams."""

from met_gui.simulation.engine import Engine


class Space:
    """A part of ``Simulation``."""

    _engine: Engine
