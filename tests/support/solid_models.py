"""Small models for the tests of contact, written as a user would write them."""

import tempfile
from pathlib import Path

import numpy as np

import met_gui as met

G = 9.81


def load(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.toml"
        path.write_text(f"format = 1\n{text}")
        return met.load(path)


def numbers(values):
    return str([float(value) for value in values])


def box(size, xyz=(0, 0, 0), more=""):
    return f'{{ shape = "box", size = {numbers(size)}, xyz = {numbers(xyz)}{more} }}'


def obstacle(name, size, xyz, rpy_deg=(0, 0, 0)):
    place = f"xyz = {numbers(xyz)}\nrpy_deg = {numbers(rpy_deg)}"
    return f'[[obstacle]]\nname = "{name}"\nshape = "box"\nsize = {numbers(size)}\n{place}\n'


TABLE = obstacle("table", (40, 40, 1), (0, 0, -0.5))


def box_moments(mass, size):
    squares = np.square(size)
    return mass * (squares.sum() - squares) / 12


def free_link(name, mass, moments, shapes, xyz=(0, 0, 0), rpy_deg=(0, 0, 0)):
    xx, yy, zz = (float(moment) for moment in np.broadcast_to(moments, 3))
    return f"""
[[link]]
name = "{name}"
mass = {mass}
inertia = {{ xx = {xx}, yy = {yy}, zz = {zz} }}
collision = [{shapes}]
[[joint]]
name = "{name}_joint"
type = "free"
passive = true
parent = "ground"
child = "{name}"
xyz = {numbers(xyz)}
rpy_deg = {numbers(rpy_deg)}
"""


def block(mass, size, xyz, rpy_deg=(0, 0, 0), name="block"):
    return free_link(name, mass, box_moments(mass, size), box(size), xyz, rpy_deg)


def scene(*parts, gravity=(0, 0, -G), intended='[["*", "*"]]', **material):
    """A model of some links and obstacles. Any touch is intended, unless the pairs are given."""
    contact = "".join(f"{key} = {value}\n" for key, value in material.items())
    head = f'gravity = {numbers(gravity)}\n[contact]\nintended = {intended}\n{contact}[[link]]\nname = "ground"\n'
    return load(head + "".join(parts))


def slope(degrees):
    """Gravity as a level table has it when it stands for an incline, downhill along x."""
    return G * np.sin(np.radians(degrees)), 0, -G * np.cos(np.radians(degrees))


def faults(run):
    return [event.text for event in run.events if event.kind == "fault"]
