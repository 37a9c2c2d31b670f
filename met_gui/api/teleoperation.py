"""What a simulation offers for teleoperation and the ball."""

from met_gui.simulation.engine import Engine


class Teleoperation:
    """A part of ``Simulation``."""

    _engine: Engine
