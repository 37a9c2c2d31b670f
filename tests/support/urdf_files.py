"""Small URDFs for tests to write."""

from pathlib import Path

INERTIAL = """<inertial>
    <origin xyz="0.1 0 0"/>
    <mass value="2.5"/>
    <inertia ixx="0.02" iyy="0.03" izz="0.04" ixy="0" ixz="0" iyz="0"/>
  </inertial>"""
LIMIT = '<limit lower="-1.5" upper="2" effort="40" velocity="3"/>'


def link(name: str, inside: str = INERTIAL) -> str:
    return f'<link name="{name}">\n  {inside}\n</link>\n'


def joint(name: str, parent: str, child: str, inside: str = LIMIT, kind: str = "revolute") -> str:
    return (
        f'<joint name="{name}" type="{kind}">\n  <parent link="{parent}"/>\n  <child link="{child}"/>\n'
        f'  <axis xyz="0 1 0"/>\n  {inside}\n</joint>\n'
    )


def visual(geometry: str, more: str = "") -> str:
    return f"<visual><geometry>{geometry}</geometry>{more}</visual>"


def robot(*parts: str) -> str:
    body = "".join(parts)
    return f'<?xml version="1.0"?>\n<robot name="bench" xmlns:xacro="http://www.ros.org/wiki/xacro">\n{body}</robot>\n'


def pendulum(*more: str, in_joint: str = LIMIT, in_link: str = INERTIAL, kind: str = "revolute") -> str:
    """Return a URDF in which the joint "hinge" carries the link "rod" on the link "base"."""
    return robot(link("base", ""), link("rod", in_link), joint("hinge", "base", "rod", in_joint, kind), *more)


def showing(*meshes: str) -> str:
    """Return a pendulum whose rod is drawn with these mesh references."""
    return pendulum(in_link=INERTIAL + "".join(visual(f'<mesh filename="{mesh}"/>') for mesh in meshes))


def write(path: Path, text: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
