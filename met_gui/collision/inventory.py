"""A summary in words of what is solid in a model, of which materials, and of what passes through what."""

from itertools import groupby

from met_gui.collision.shapes import link_shapes
from met_gui.collision.solids import solids_of
from met_gui.errors import MetError
from met_gui.model.contact import ANYTHING
from met_gui.model.geometry import MeshFile
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names


def unread_links(model: Manipulator) -> list[str]:
    """Return the links that should be solid and are not, since their meshes cannot be read."""
    return [
        link.name
        for link in model.links
        if model.contact.solid and link.collisions != ()
        if any(isinstance(each.shape, MeshFile) for each in (*link.visuals, *(link.collisions or ())))
        if not link_shapes(link)
    ]


def require_solid_links(model: Manipulator) -> None:
    if unread := unread_links(model):
        raise MetError(f"no mesh can be read for {list_names(unread)}, so no clearance is known; mend the model")


def left_out_lines(model: Manipulator) -> list[str]:
    """Return the pairs that pass through each other, in a line for each reason."""
    pairs = sorted(solids_of(model).left_out, key=lambda pair: pair.reason)
    return [
        f"Since {reason}: {', '.join(f'{pair.first} and {pair.second}' for pair in group)}"
        for reason, group in groupby(pairs, lambda pair: pair.reason)
    ]


def solid_inventory(model: Manipulator) -> dict[str, list[str]]:
    """Return a line for each fact, under its heading."""
    if not model.contact.solid:
        return {"Solids": ["None: everything passes through everything, and no clearance is measured"]}
    solids, unread, floor = solids_of(model), unread_links(model), model.contact.floor
    counts: dict[str, int] = {}
    for name, link, record in zip(solids.names, solids.links, solids.records, strict=True):
        if link:
            counts[name] = counts.get(name, 0) + int(record["pieces"])
    shapeless = [link.name for link in model.links if link.mass and link.name not in (*counts, *unread)]
    lines = [f"With their convex pieces: {', '.join(f'{name} ({count})' for name, count in counts.items())}"]
    lines = lines if counts else ["No link has a shape, so none is solid"]
    lines.append("No floor is solid" if floor is None else f"The floor, at a height of {floor:g} m")
    intended = [
        " and ".join("anything" if name == ANYTHING else name for name in pair) for pair in model.contact.intended
    ]
    return {
        "Solids": lines,
        "Not solid": [
            *(f"{name}, since its mesh cannot be read" for name in unread),
            *(f"{name}, since it has no collision shape" for name in shapeless if counts),
        ],
        "Intended touches": intended,
        "Pairs left out": left_out_lines(model),
    }
