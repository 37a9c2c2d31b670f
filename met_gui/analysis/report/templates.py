"""Filling the HTML templates. Every value is escaped, so whatever a user wrote stays text."""

import jinja2

from met_gui.paths import RESOURCES
from met_gui.version import __version__


def figure(value: float, digits: int = 4) -> str:
    """Return a number as a reader wants it: 12500 rather than 1.25e+04, with a true minus sign."""
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:.{max(digits, 7)}g}".replace("-", "−").replace("inf", "∞").replace("nan", "–")


def render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = figure
    return environment.get_template(template).render(version=__version__, **values).encode(errors="replace")
