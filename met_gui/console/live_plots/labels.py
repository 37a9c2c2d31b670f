"""Channels' names in words, for legends and lists."""

import re

from met_gui.console.formatting import printable, spoken

_PARTS = re.compile(
    r"(.*?)\.((?:(?:contact_)?(?:force|moment)|spin|com|(?:angular_)?momentum|velocity|deflection|squash_normal)\.[xyz]|[^.]*)"
)
_OWNERS = {"system": "Whole system", "patterns": "Motions", "press": "Pressing", "collision": "Solids"}
_WORDS = {
    "com": "centre of mass",
    "rx": "rotation x",
    "ry": "rotation y",
    "rz": "rotation z",
    "injection": "injected signal",
    "routed": "share on the device",
    "pattern": "motion",
    "wanted": "wanted force",
}


def owner_and_quantity(channel: str, unit: str) -> tuple[str, str]:
    """Return "Upper boom" and "deflection z" for ``upper_boom.deflection.z``."""
    owner, quantity = found.groups() if (found := _PARTS.fullmatch(channel)) else ("", channel)
    words = " ".join(_WORDS.get(part, part.replace("_", " ")) for part in quantity.split("."))
    if numbered := re.fullmatch(r"(.+\.)?(payload|contact|touch|grapple|element)([0-9]+)", owner):
        whole, kind, number = numbered.groups()
        owner = f"{spoken(whole[:-1])} {kind} {number}" if whole else f"{kind.capitalize()} {number}"
    return printable(_OWNERS.get(owner) or spoken(owner)), printable(
        words.replace("torque", "force") if unit == "N" else words
    )


def channel_in_words(channel: str, unit: str) -> str:
    return " ".join(filter(None, owner_and_quantity(channel, unit)))
