"""What the stage adds to a run."""

from met_gui.simulation.stages import Stage

STAGE = Stage()
