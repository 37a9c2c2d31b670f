"""The list of MET's features, and the way to an engine that has them all."""

from numpy.typing import ArrayLike

from met_gui.engine import commands
from met_gui.engine.engine import Engine
from met_gui.engine.feature import Blueprint
from met_gui.engine.snapshot import Snapshot
from met_gui.features.ball.feature import FEATURE as BALL
from met_gui.features.cartesian.feature import FEATURE as CARTESIAN
from met_gui.features.contact.feature import FEATURE as CONTACT
from met_gui.features.controller.feature import FEATURE as CONTROLLER
from met_gui.features.force_control.feature import FEATURE as FORCE_CONTROL
from met_gui.features.harmonic.feature import FEATURE as HARMONIC
from met_gui.features.measurement.feature import FEATURE as MEASUREMENT
from met_gui.features.structure.feature import FEATURE as STRUCTURE
from met_gui.features.teleoperation.feature import FEATURE as TELEOPERATION
from met_gui.model.manipulator import Manipulator

# The tick calls them in this order, which recordings store. A new one goes at the end.
FEATURES = STRUCTURE, TELEOPERATION, CARTESIAN, HARMONIC, BALL, FORCE_CONTROL, MEASUREMENT, CONTROLLER, CONTACT
COMMANDS: list[type[commands.Command]] = [*commands.COMMANDS, *(each for f in FEATURES for each in f.commands)]


def new_blueprint(model: Manipulator) -> Blueprint:
    return Blueprint(model, FEATURES)


def new_engine(
    model: Manipulator,
    q: ArrayLike | None = None,
    gravity: ArrayLike | None = None,
    step: float = 0.001,
    *,
    resume: Snapshot | None = None,
) -> Engine:
    """The model must have been through ``servo.defaults.complete``."""
    return Engine(new_blueprint(model), q, gravity, step, resume)
