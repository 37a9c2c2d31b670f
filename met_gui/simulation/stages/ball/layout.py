"""Where the room goes round an arm."""

from met_gui.dynamics.compiling import inlined
from met_gui.model.geometry import Vector

# In sizes of the arm: the room round its root and tool, and the least drop from the tool to the floor.
_MARGIN, _HEADROOM, _DROP = 0.45, 0.9, 0.6


@inlined
def room_corners(tool: Vector, size: float, radius: float) -> tuple[Vector, Vector]:
    x, y, z = tool
    margin = max(_MARGIN * size, 3.0 * radius)
    low = min(x, 0.0) - margin, min(y, 0.0) - margin, min(0.0, z - max(_DROP * size, 5.0 * radius))
    return low, (max(x, 0.0) + margin, max(y, 0.0) + margin, max(z, 0.0) + max(_HEADROOM * size, margin))
