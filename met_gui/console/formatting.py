"""Formatting and parsing of the names, numbers and units that the console shows."""

import html
import math
import re
from dataclasses import dataclass

from met_gui.errors import MetError
from met_gui.model.manipulator import Joint, Manipulator


def spoken(name: str) -> str:
    """Return ``shoulder_pitch`` as "Shoulder pitch". Other names stay as their author wrote them."""
    return name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z]+(_[a-z]+|_[0-9]+)*", name) else name


def sentence(text: str) -> str:
    """End a message with a full stop. Its first word may be a name, so its case is kept."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def sentence_about(model: Manipulator, text: str) -> str:
    """Return a message as a sentence with a capital, unless it starts with a file's name or one of the model's."""
    first = text.partition(" ")[0].rstrip(",:;")
    names = {model.name.partition(" ")[0], *(each.name for each in model.joints), *(each.name for each in model.links)}
    return sentence(text[0].upper() + text[1:] if first.isalpha() and first not in names else text)


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup; this one always is, with the text escaped."""
    return f"<qt>{html.escape(text)}</qt>"


def menu_text(text: str) -> str:
    """Keep an ampersand from becoming a mnemonic, and a tab from starting the shortcut's column."""
    return " ".join(text.replace("&", "&&").split())


def cut_at_word(text: str, letters: int) -> str:
    """Shorten a text to that many letters and an ellipsis. Only a word that would leave nothing is cut."""
    if len(text) <= letters:
        return text
    return f"{text[: letters + 1].rpartition(' ')[0].rstrip(' ,;:') or text[:letters]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def compact(value: float) -> str:
    """Write four figures in at most eight characters or so: 0.25, 12500, 1.2e6."""
    short = float(f"{value:.4g}")
    if short == 0 or 1e-3 <= abs(short) < 1e5 or not math.isfinite(short):
        return f"{short:g}"
    mantissa, exponent = f"{short:.3e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def rounded(value: float) -> str:
    """Write three figures, for a value that is read as it changes."""
    return compact(float(f"{value:.3g}"))


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.{1 if seconds >= 1e-3 else 3}f} ms"


def fixed(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def round_down(value: float) -> float:
    """Return the largest of ... 0.5, 1, 2, 5, 10 ... that is not above a positive value."""
    decade = 10.0 ** math.floor(math.log10(value) + 1e-9)
    return max(step * decade for step in (1, 2, 5) if step * decade <= value * (1 + 1e-6))


def parse_number(text: str, what: str, unit: str = "") -> float:
    """Read a typed number, which may carry its unit and a decimal comma."""
    bare = text.strip().removesuffix(unit).strip().replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", bare):
        raise MetError(f"{what}: {bare} can be read two ways; type {bare.replace(',', '')} or {bare.replace(',', '.')}")
    try:
        value = float(bare.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise MetError(f"{what} cannot be {text.strip()!r}; type a finite number, such as 12.5 or 2e3")
    return value


@dataclass(frozen=True, slots=True)
class Unit:
    symbol: str
    size: float  # in SI
    decimals: int

    def figure(self, value: float) -> str:
        return fixed(value / self.size, self.decimals)

    def write(self, value: float) -> str:
        return self.figure(value) + ("" if self.symbol == "°" else " ") + self.symbol


DEGREE, RADIAN, METRE = Unit("°", math.pi / 180, 2), Unit("rad", 1.0, 4), Unit("m", 1.0, 4)


def inertia_unit(joint: Joint) -> str:
    return "kg" if joint.kind == "prismatic" else "kg·m²"


def position_unit(joint: Joint, *, radians: bool) -> Unit:
    return METRE if joint.kind == "prismatic" else RADIAN if radians else DEGREE


def shown_unit(unit: str, radians: bool) -> tuple[str, float]:
    """Return the unit to show for an SI one, and the factor that converts to it."""
    if not radians and (unit == "rad" or unit.startswith("rad/")):
        return "°" + unit.removeprefix("rad"), math.degrees(1.0)
    return unit, 1.0


def with_unit(number: str, unit: str) -> str:
    return number + unit if not unit or unit.startswith("°") else f"{number} {unit}"


def named_with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def decimals_for(resolution: float) -> int:
    """Return how many decimals tell apart two numbers that far from each other."""
    return max(0, math.ceil(-math.log10(resolution) - 1e-9))


def figure(value: float, decimals: int) -> str:
    """Print a reading. The decimals are the caller's, so that the point stays put as the value moves."""
    if not math.isfinite(value) or abs(value) >= 1e9 or decimals > 9:
        return minus_signs(f"{value:.5e}")
    return minus_signs(f"{value:z.{decimals}f}")


def minus_signs(number: str) -> str:
    return number.replace("-", "−")


def printable(name: str) -> str:
    """Replace what would break a line of text or an SVG file."""
    return "".join(letter if letter.isprintable() else " " for letter in name)
