"""The room, the ball and the wall as they are in force, for a view. What moves is also in the channels."""

from dataclasses import dataclass

from met_gui.model.geometry import Array, Vector
from met_gui.simulation.readback import Readback


@dataclass(frozen=True)
class BallRoom:
    low: Vector  # the room's corners; the floor is at low[2]
    high: Vector
    mass: float
    stiffness: float
    restitution: float
    radius: float
    paddle_radius: float  # of a disc about the tool's origin
    paddle_normal: Vector  # in the tool's frame
    dribbling: bool


@dataclass(frozen=True)
class Wall:
    normal: Vector
    level: float  # the plane is normal·x = level
    stiffness: float


def as_vector(stored: Array) -> Vector:
    x, y, z = stored.tolist()
    return x, y, z


def ball_room(readback: Readback) -> BallRoom | None:
    """Return None until the tick after the first ball is added, which places the room."""
    room, game = readback.parts["ball_room"][0], readback.parts["ball_game"][0]
    if not room["has_ball"] or (room["low"] == room["high"]).all():
        return None
    numbers = {name: float(room[name]) for name in ("mass", "stiffness", "restitution", "radius", "paddle_radius")}
    low, high, normal = as_vector(room["low"]), as_vector(room["high"]), as_vector(game["paddle_normal"])
    return BallRoom(low=low, high=high, **numbers, paddle_normal=normal, dribbling=bool(game["dribbling"]))


def wall(readback: Readback) -> Wall | None:
    room = readback.parts["ball_room"][0]
    if not room["has_wall"] or readback.parts["ball_game"]["wall_waits"][0]:
        return None
    return Wall(as_vector(room["wall_normal"]), float(room["wall_level"]), float(room["wall_stiffness"]))
