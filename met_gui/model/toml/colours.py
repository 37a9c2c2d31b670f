"""How a model file spells a colour."""

import re
from typing import Annotated

from pydantic import PlainValidator

from met_gui.files.toml_problems import shown
from met_gui.model.shapes import Colour


def _colour(value: object) -> Colour:
    if isinstance(value, str) and re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", value):
        parts = [byte / 255 for byte in bytes.fromhex(value[1:])]
    elif isinstance(value, list) and len(value) in (3, 4) and all(map(_is_share, value)):
        parts = [float(part) for part in value]
    else:
        raise ValueError(f'{shown(value)} is not a colour; give "#rrggbb", "#rrggbbaa", or 3 or 4 numbers from 0 to 1')
    red, green, blue, opacity = [*parts, 1.0][:4]
    return red, green, blue, opacity


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _colour_or_name(value: object) -> Colour | str:
    return value if isinstance(value, str) and not value.startswith("#") else _colour(value)


GivenColour = Annotated[Colour, PlainValidator(_colour)]
ColourOrName = Annotated[Colour | str, PlainValidator(_colour_or_name)]


def written_colour(colour: Colour) -> str | tuple[float, ...]:
    """Return the hexadecimal form where it loses nothing, or else the numbers."""
    parts = colour[:3] if colour[3] == 1 else colour
    text = "#" + bytes(round(part * 255) for part in parts).hex()
    return text if _colour(text) == colour else parts
