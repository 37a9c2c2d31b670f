"""Reading a TOML file into a checked schema. Every one of MET's TOML formats starts here.

The text is first checked for size and shape, then parsed, then validated by pydantic, whose errors are reworded in the
file's own terms. A key may carry its unit: each ``_deg`` key also has a ``_rad`` form, and one in ``_m`` where a joint
may slide. Code names such a key with ``{}`` in the unit's place, as in ``"rate_limit_{}_s"``.
"""

import io
import math
import re
import tomllib
from collections.abc import Callable, Collection
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails

from met_gui.errors import ErrorCode, MetError, unknown_name, within
from met_gui.files.places import is_file, read_text
from met_gui.files.problems import MOST_PROBLEMS, Problems

# Python's parser is quadratic in the parts of a key, and keeps about a kilobyte for each table with a name of its own.
MOST_KEY_PARTS = 16
DEEPEST_BRACKETS = 32
MOST_ENTRIES = 1_000_000  # parts of keys, lists, inline tables and the values in lists
MOST_NAMES = 50_000  # parts of keys, not counting those that repeat under the same heading
_LONGEST_WORD = 10_000

# No group repeats without a bound, since the regular expression engine keeps memory for each repeat.
_PART = rf"""(?:[\w+-]{{1,{_LONGEST_WORD}}}|"[^"\n]*"|'[^'\n]*')"""
_PARTS = re.compile(_PART)
_TOKEN = re.compile(
    rf"""
      \#[^\n]*
    | (?P<long_text>"{{3}}.*?(?:"{{3,5}}|\Z) | '{{3}}.*?(?:'{{3,5}}|\Z))
    | (?P<key>{_PART}(?:[ \t]*\.[ \t]*{_PART}){{0,{MOST_KEY_PARTS}}})
      (?:(?P<overlong>(?<=[\w+-])[\w+-])|[ \t]*(?P<equals>=)[ \t]*(?P<value>[\[{{])?)?
    | (?P<open>[\[{{]) | (?P<close>[\]}}])
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def require_modest_shape(text: str) -> None:
    """Refuse TOML that would take too much time or memory to parse. Lines end in LF; syntax is left to the parser."""
    text = text.replace("\\\\", "__").replace('\\"', "__")  # now every quote that is left opens or ends a string
    depth = entries = names = heading_parts = 0
    heading, in_heading, after_equals = "", False, False
    seen: set[tuple[str, str]] = set()
    for token in _TOKEN.finditer(text):
        if not token.lastgroup:
            continue
        _, key, overlong, equals, value, opens, closes = token.groups()
        parts = len(_PARTS.findall(key)) if key and "." in key else 1
        if key and (equals or in_heading):
            if in_heading:
                heading, heading_parts, key = key, parts, ""
            entries += max(parts, heading_parts // 2)  # the parser walks the heading again for each key
            if (heading, key) not in seen:
                seen.add((heading, key))
                names += parts
        elif not (opens or closes or after_equals):
            entries += 1  # a value in a list
        after_equals = bool(equals and not value)
        if closes:
            if not depth:
                return  # the parser will get no further
            depth, in_heading = depth - 1, False
        elif value or opens:
            in_heading = in_heading or (opens == "[" and not depth)
            depth, entries = depth + 1, entries + (not in_heading)
        if overlong:
            problem = "a number has too many digits, or a key too many letters; shorten it"
        elif parts > MOST_KEY_PARTS:
            problem = f"a key has more than the limit of {MOST_KEY_PARTS} dotted parts; shorten it"
        elif depth > DEEPEST_BRACKETS:
            problem = f"brackets are nested too deeply, past the limit of {DEEPEST_BRACKETS}; remove the extra ones"
        elif names > MOST_NAMES:
            problem = f"there are more than the limit of {MOST_NAMES:,} different keys and tables; shorten the file"
        elif entries > MOST_ENTRIES:
            problem = f"there are more than the limit of {MOST_ENTRIES:,} keys, tables and values; shorten the file"
        else:
            continue
        line = text.count("\n", 0, token.start()) + 1
        raise MetError(f"line {line}: {problem}")


_LONGEST_SHOWN = 80
_WANTED = {
    "bool_type": "true or false",
    "dict_type": "a table",
    "finite_number": "a finite number",
    "float_type": "a number, without quotes",
    "int_type": "a whole number",
    "list_type": "a list in brackets",
    "model_type": "a table",
    "string_type": "text in quotes",
}
_BOUNDS = {
    "greater_than": "greater than {gt:g}",
    "greater_than_equal": "greater than or equal to {ge:g}",
    "less_than": "less than {lt:g}",
    "less_than_equal": "less than or equal to {le:g}",
}


class _UnknownKeyError(ValueError):
    """Its arguments are the refusal and the key."""


def validated(schema: type["Schema"], document: dict[str, Any], misspelt: Problems | None = None) -> "Schema":
    """Return the checked document, or refuse it with all of its problems. A refused one is left in pieces.

    A list stops at its first bad entry, and a table at its first unknown key. So what is refused is taken out, and the
    rest is checked again. If only keys within tables are unknown, ``misspelt`` takes those problems, so that the caller
    can go on to check the values.
    """
    problems, is_readable = Problems(), True
    numbers: dict[int, int] = {}  # the first places of tables whose lists have lost some, by identity
    mended: dict[int, object] = {}  # the tables that have lost a key, which may be refused for that alone
    for is_later in map(bool, range(4 * MOST_PROBLEMS)):
        try:
            checked = schema.model_validate(document)
        except ValidationError as error:
            found = [(each, _path(each["loc"], document)) for each in error.errors(include_url=False)]
        else:
            if misspelt and is_readable:
                misspelt.found += problems.found
            else:
                problems.refuse_if_any()
            return checked
        is_readable &= all(_unknown_key_in(each) and path for each, path in found)
        for each, path in found[: MOST_PROBLEMS + 1]:
            is_table_rule = each["type"] in ("missing", "value_error") and isinstance(each["input"], dict)
            follows = is_later and is_table_rule and (id(each["input"]) in mended or not each["loc"])
            if _unknown_key_in(each) or not follows:
                problems.add(_refusal(each, path, numbers))
        if len(problems.found) > MOST_PROBLEMS or not _take_out(found, numbers, mended):
            break
    raise problems.together()


_Path = list[tuple[Any, Any]]  # from the top: each table or list, and the key or the place in it


def _path(location: tuple[int | str, ...], node: Any) -> _Path:
    path: _Path = []
    for step in location:
        is_place = isinstance(node, list) and isinstance(step, int) and step < len(node)
        if is_place or (isinstance(node, dict) and step in node):
            path.append((node, step))
            node = node[step]
    return path


def _unknown_key_in(problem: ErrorDetails) -> str:
    raised = problem.get("ctx", {}).get("error")
    return str(raised.args[1]) if isinstance(raised, _UnknownKeyError) else ""


def _take_out(found: list[tuple[ErrorDetails, _Path]], numbers: dict[int, int], mended: dict[int, object]) -> bool:
    """Remove each bad key, or if there are none, each bad table of a list. Return whether anything went."""
    keys, entries = [], {}
    for each, path in found:
        tables = [(owner, step) for owner, step in path if isinstance(owner, dict)]
        if key := _unknown_key_in(each):
            keys.append((each["input"], key))
        elif path and isinstance(path[-1][0], list) and isinstance(each["input"], dict):
            entries[id(path[-1][0])] = path[-1]
        elif tables:
            keys.append(tables[-1])
    for table, key in keys:
        table.pop(key, None)
    for owner, place in () if keys else entries.values():
        for number, table in enumerate(owner):
            if isinstance(table, dict):
                numbers.setdefault(id(table), number)
        del owner[: place + 1]
    mended |= {id(owner): owner for _, path in found for owner, _ in path} | {id(table): table for table, _ in keys}
    return bool(keys or entries)


def _refusal(problem: ErrorDetails, path: _Path, numbers: dict[int, int]) -> MetError:
    """Its place is such as "joint 'elbow': servo: kp": a person finds a table by its name, not its index."""
    places: list[str] = []
    for owner, step in path:
        if isinstance(owner, dict):
            places.append(str(step))
        elif isinstance(node := owner[step], dict) and isinstance(name := node.get("name"), str):
            places[-1] += f" {shown(name)}"
        else:
            places[-1] += f" number {numbers.get(id(node), int(step)) + 1}"
    raised = problem["ctx"]["error"].args[0] if problem["type"] == "value_error" else _problem(problem)
    error = raised if isinstance(raised, MetError) else MetError(str(raised))
    return MetError(": ".join([*places, str(error)]), error.code, error.remedy)


def shown(value: object) -> str:
    """Return a value from a file, short enough for a message."""
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, bool):
        return str(value).lower()
    try:
        text = repr(value) if isinstance(value, str) else str(value)
    except (ValueError, RecursionError):  # Python will not print thousands of digits or of nested tables
        return "a huge value"
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…"


def _problem(problem: ErrorDetails) -> str:
    kind, value = problem["type"], problem["input"]
    if kind == "missing":
        return f"the key {problem['loc'][-1]!r} is missing; add it"
    if kind == "list_type" and isinstance(value, dict):
        return f"this is a list of tables; write its heading in double brackets, as [[{_heading(problem)}]]"
    if kind in ("model_type", "dict_type") and isinstance(value, list) and value and isinstance(value[0], dict):
        return f"this is one table; write its heading in single brackets, as [{_heading(problem)}]"
    if kind == "literal_error":
        return f"{shown(value)} will not do; choose {problem['ctx']['expected'].replace('True', 'true')}"
    if kind == "float_type" and type(value) is int:
        return f"{shown(value)} is too large; give a smaller number"
    if kind in _BOUNDS:
        return f"{shown(value)} will not do; it should be {_BOUNDS[kind].format(**problem['ctx'])}"
    advice = f"give {_WANTED[kind]}" if kind in _WANTED else problem["msg"][:1].lower() + problem["msg"][1:]
    return f"{shown(value)} will not do; {advice}"


def _heading(problem: ErrorDetails) -> str:
    return ".".join(step for step in problem["loc"] if isinstance(step, str))


FORMAT = 1
LARGEST_FILE = 16_000_000  # [bytes]

# What a word processor or a web page leaves in a file, and an editor hardly shows.
_PASTED = {
    "\u00a0\u202f": "a no-break space",
    "\u2018\u2019\u201c\u201d": "curly quotes",
    "\u2212\u2013": "a dash for a minus",
}
_UNIT_SUFFIX = re.compile(r"_(deg|rad|m|s|hz|db)(_s2?)?$")


def numbers(*counts: int) -> BeforeValidator:
    """Return the annotation that lets a tuple field take an array with one of these lengths."""

    def as_tuple(value: object) -> tuple[object, ...]:
        if not isinstance(value, list) or len(value) not in counts:
            raise ValueError(f"{shown(value)} will not do; give {' or '.join(map(str, counts))} numbers in brackets")
        return tuple(value)

    return BeforeValidator(as_tuple)


def _not_nan(value: float) -> float:
    if math.isnan(value):
        raise ValueError("nan will not do; give a number, inf or -inf")
    return value


Number = Annotated[float, Field(allow_inf_nan=False)]
Bound = Annotated[float, Field(allow_inf_nan=True), AfterValidator(_not_nan)]  # may be inf or -inf
Pair = Annotated[tuple[Number, Number], numbers(2)]
Triple = Annotated[tuple[Number, Number, Number], numbers(3)]
Interval = Annotated[tuple[Bound, Bound], numbers(2)]


def _stop_at_first_problem(schema: object) -> None:
    """Make every list in a pydantic schema fail fast: a million wrong entries would take gigabytes to describe."""
    if isinstance(schema, dict):
        if schema.get("type") == "list":
            schema["fail_fast"] = True
        schema = list(schema.values())
    if isinstance(schema, list | tuple):
        for inner in schema:
            _stop_at_first_problem(inner)


class Table(BaseModel):
    """The base of every schema: a table that takes only its own keys, and converts only whole numbers to floats.

    A validator refuses by raising ValueError with a message or a MetError; the reader adds the file and the place.
    """

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /) -> CoreSchema:
        schema = handler(source)
        _stop_at_first_problem(schema)
        return schema

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = _fields(cls)
            for key in data:
                if key not in known:
                    raise _UnknownKeyError(_unknown_key(key, known), key)
        return data

    @property
    def given(self) -> set[str]:
        """The keys that the file gave, spelt as there."""
        return {key for key, name in _fields(type(self)).items() if name in self.model_fields_set}


Schema = TypeVar("Schema", bound=BaseModel)


def read_toml(path: Path, schema: type[Schema], *, kind: str) -> Schema:
    """Return the checked contents of a file. ``kind``, such as "model", is what messages call it."""
    return parse_toml(read_toml_text(path, kind=kind), schema, kind=kind, source_name=str(path))


def read_toml_text(path: Path, *, kind: str) -> str:
    return read_text(path, kind=kind, largest=LARGEST_FILE)


def parse_toml(
    text: str, schema: type[Schema], *, kind: str, source_name: str, misspelt: Problems | None = None
) -> Schema:
    """Return the checked contents of TOML text. The schema does not list ``format``, which is checked here."""
    with within(source_name):
        document = _document(text, kind)
        _check_format(document.pop("format", None), kind)
        return validated(schema, document, misspelt)


def _document(text: str, kind: str) -> dict[str, Any]:
    if len(text) > LARGEST_FILE:
        raise MetError(f"the text is over {LARGEST_FILE // 10**6} MB, the limit for a {kind} file; shorten it")
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # TOML gives a lone CR no other meaning
    require_modest_shape(text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14, tomllib gives the line nowhere but in its message. It is only used to quote that line.
        found = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = next(islice(io.StringIO(text), int(found[1]) - 1, None), "").rstrip("\n") if found else ""
        where = f"the line {shown(line.strip(' '))}" if found else "the last entry"
        pasted = next((f", which has {words}" for letters, words in _PASTED.items() if set(letters) & set(line)), "")
        raise MetError(f"this is not valid TOML: {error}; correct {where}{pasted}") from None
    except ValueError:
        raise MetError("a number has too many digits; shorten it") from None


def _check_format(version: object, kind: str) -> None:
    if version is None:
        raise MetError(f"the line `format = {FORMAT}` is missing; a MET {kind} file starts with it, above any table")
    if type(version) is not int or version < 1:
        raise MetError(f"format is {shown(version)}; write `format = {FORMAT}`")
    if version > FORMAT:
        raise MetError(f"format {shown(version)} is newer than this MET reads (format {FORMAT}); update MET")


@cache
def _fields(schema: type[Table]) -> dict[str, str]:
    """Return each key's field name. They differ where the key is a Python keyword."""
    return {field.alias or name: name for name, field in schema.model_fields.items()}


def _unknown_key(key: str, known: Collection[str]) -> MetError:
    with_units = [candidate for candidate in known if _UNIT_SUFFIX.sub("", candidate) == key.casefold() != candidate]
    if with_units:
        return MetError(f"unknown key {key!r}; add the unit: {' or '.join(with_units)}", ErrorCode.UNKNOWN_NAME)
    return unknown_name("key", key, known)


JointKind = Literal["revolute", "prismatic", "fixed", "universal", "spherical", "planar", "free"]

# A joint may be made fixed for a while without rewriting its other keys.
UNITS: dict[JointKind, tuple[str, ...]] = {
    "revolute": ("deg", "rad"),
    "prismatic": ("m",),
    "fixed": ("deg", "rad", "m"),
}


def read_measure(table: Table, key: str, default: Any = None, kind: JointKind = "revolute") -> Any:
    """Return the number or tuple that the table gives in any of the key's units, in radians or metres."""
    given = [unit for unit in UNITS["fixed"] if getattr(table, key.format(unit), None) is not None]
    if len(given) > 1:
        raise MetError(f"{key.format(given[0])} and {key.format(given[1])} are both given; keep one")
    if not given:
        return default
    if given[0] not in UNITS[kind]:
        raise MetError(f"{key.format(given[0])} does not suit a {kind} joint; give {key.format(UNITS[kind][0])}")
    value = getattr(table, key.format(given[0]))
    return _each(math.radians, value) if given[0] == "deg" else value


def written_measure(value: float | tuple[float, ...], kind: JointKind, *, exact: bool) -> tuple[str, object]:
    """Return the unit and the value to write. With ``exact``, radians stay where degrees would change a bit."""
    if kind == "prismatic":
        return "m", value
    degrees = _each(_tidy_degrees, value)
    if exact and _each(math.radians, degrees) != value:
        return "rad", value
    return "deg", degrees


def _tidy_degrees(angle: float) -> float:
    return float(f"{math.degrees(angle):.15g}")  # 30, not 29.999999999999996


def _each(convert: Callable[[float], float], value: float | tuple[float, ...]) -> float | tuple[float, ...]:
    return tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)


Kind = Literal["model", "scene", "study", "gain sets", "scenario", "device profile", "motion", "log mapping"]

_TELLING_LINES: list[tuple[Kind, str]] = [
    ("motion", r"\[\[ *posture *\]\]"),
    ("log mapping", r"\[\[ *column *\]\]"),
    ("study", r"""scenario *= *["']|\[\[ *vary *\]\]"""),
    ("gain sets", r"\[ *set *[.\]]|set\."),
    ("scenario", r"""duration_s *=|arm *= *["'][^#]|\[\[(command|requirement)\]\]"""),  # arm = "#…" is a colour
    ("device profile", r"""driver *= *["'][^#]"""),
    ("motion", r"frequencies_hz *="),  # after the scenario, which may hold a motion
    ("model", r"\[\[? *(link|joint) *[.\]]|(link|joint) *= *\["),
    ("scene", r"\[\[? *(obstacle|payload|port|contact)s? *\]|(obstacle|payload|port) *= *\["),
]


def toml_kind(path: Path) -> Kind | None:
    """Return which of MET's formats a file has, or None unless it is a TOML file that exists.

    It goes by single lines, so that a mistyped file still gets the right advice.
    """
    if path.suffix.casefold() != ".toml" or not is_file(path):
        return None
    text = read_toml_text(path, kind="TOML").replace("\r", "\n").replace("\t", " ")
    return next((kind for kind, line in _TELLING_LINES if re.search(f"(?m)^ *({line})", text)), "model")
