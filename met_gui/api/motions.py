"""What a simulation offers for harmonic motions."""

from met_gui.simulation.engine import Engine


class Motions:
    """A part of ``Simulation``."""

    _engine: Engine
