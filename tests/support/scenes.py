"""Bundled arms among obstacles."""

from dataclasses import replace

import numpy as np

from met_gui.api.arm import Arm
from met_gui.model.geometry import Box, Obstacle, Placement, Visual
from support.arms import load

UP = np.array([1.0, 0.0, 0.0])  # the planar arm's shoulder


def among(name, **boxes):
    """A bundled arm with boxes for obstacles, each given as its size and its centre."""
    model = load(name)._mechanism.manipulator
    added = [Obstacle(key, Visual(Box(tuple(size)), Placement(tuple(xyz)))) for key, (size, xyz) in boxes.items()]
    return Arm(replace(model, obstacles=(*model.obstacles, *added)))


def under_a_shelf():
    """The planar arm, whose forearm meets a shelf as its shoulder rises from home (55°) past about 72°."""
    return among("planar3", shelf=((0.3, 0.4, 0.02), (0.55, 0.0, 0.9)))
