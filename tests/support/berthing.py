"""Bringing a module to the SSRMS's port."""

import numpy as np

import met_gui as met
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import geometry_of
from support.arms import load

MODULE = "Supply module, 4 t"


def before_the_port(xyz, rpy_deg=(0, 0, 0), **switches):
    """Return a simulation in which the arm holds the module, with its berth at a pose in the port's frame."""
    arm = load("ssrms")
    berth = arm._model.ports[0].origin.matrix() @ Placement(xyz, tuple(np.radians(rpy_deg))).matrix()
    tool = berth @ np.linalg.inv(geometry_of(arm._model, MODULE).berth.matrix())
    solution = arm.solve_ik(tool, np.radians([-78, 184, -118, 100, 129, -78, -161]), near=True)
    assert solution.reached
    sim = met.Simulation(arm, solution.q, **switches)
    sim.add_payload(MODULE, held=True, known=True)
    return sim
