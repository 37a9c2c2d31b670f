"""What every TOML format shares."""

import math
import os
import tomllib
import tracemalloc
from typing import Literal

import numpy as np
import pytest
from pydantic import Field

from met_gui.errors import MetError
from met_gui.files import toml_file
from met_gui.files.toml_file import LARGEST_FILE, Interval, Number, Table, Triple, parse_toml, read_toml
from met_gui.files.toml_text import Inline, toml_text, write_toml_text


class Stop(Table):
    name: str = ""
    at: Triple = (0.0, 0.0, 0.0)
    wait_s: Number = 0.0


class Route(Table):
    title: str
    pace: Literal["slow", "fast"] = "slow"
    laps: int = Field(1, ge=1)
    window: Interval = (0.0, 1.0)
    last: Stop | None = None
    stop: list[Stop] = Field(default_factory=list)


HEAD = 'format = 1\ntitle = "Tür"\n'


def parse(text):
    return parse_toml(text, Route, kind="route", source_name="r.toml")


def test_values_arrive_typed():
    route = parse(HEAD + "window = [-inf, 2]\n[[stop]]\nat = [1, 2, 3.5]")
    assert (route.window, route.stop[0].at) == ((-math.inf, 2.0), (1.0, 2.0, 3.5))
    assert route.given == {"title", "window", "stop"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the line `format = 1` is missing"),
        ("format = 2\nnew_key = 1", "format 2 is newer than this MET reads (format 1); update MET"),
        ("format = true", "format is true; write `format = 1`"),
        ('format = "1"', "format is '1'"),
        ("format = 1", "the key 'title' is missing"),
        (HEAD + "Pace = 1", "unknown key 'Pace'; did you mean 'pace'?"),
        (HEAD + "pace = 'quick'", "pace: 'quick' will not do; choose 'slow' or 'fast'"),
        (HEAD + "laps = 0", "laps: 0 will not do; it should be greater than or equal to 1"),
        (HEAD + "window = [nan, 1]", "window number 1: nan will not do"),
        (HEAD + "[[stop]]\nname = 'dock'\nwait = 1", "stop 'dock': unknown key 'wait'; add the unit: wait_s"),
        (HEAD + "[[stop]]\n[[stop]]\nwait_s = inf", "stop number 2: wait_s: inf will not do; give a finite number"),
        (HEAD + "[[stop]]\nwait_s = '1'", "wait_s: '1' will not do; give a number, without quotes"),
        (HEAD + "[[stop]]\nwait_s = true", "wait_s: true will not do"),
        (HEAD + "[[stop]]\nat = [1, 2]\nname = 3", "3 will not do; give text in quotes. (2) stop number 1: at"),
        (HEAD + "[[stop]]\nat = [1, 2]", "at: [1, 2] will not do; give 3 numbers"),
        (HEAD + "[stop]", "double brackets, as [[stop]]"),
        (HEAD + "[[last]]", "single brackets, as [last]"),
        (HEAD + "laps = 1,5\n", "(at line 3, column 9); correct the line 'laps = 1,5'"),
        (HEAD + "window = [1,", "not valid TOML"),
        pytest.param(HEAD + "last.wait_s = " + "9" * 400, "is too large", id="400 digits"),
        pytest.param(HEAD + "laps = " + "9" * 5000, "too many digits", id="5000 digits"),
        pytest.param(HEAD + "pace = 0x" + "f" * 5000, "a huge value", id="5000 hexadecimal digits"),
        pytest.param(HEAD + "window = " + "[" * 5000, "nested too deeply", id="5000 brackets"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_way_out(text, message):
    with pytest.raises(MetError, match=r"^r\.toml: ") as refusal:
        parse(text)
    assert message in str(refusal.value)


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "r.toml").write_bytes(HEAD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_toml(tmp_path / "r.toml", Route, kind="route").title == "Tür"


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, line):
    (tmp_path / "r.toml").write_bytes(HEAD.encode(encoding))
    with pytest.raises(MetError, match=rf"r\.toml: line {line} is not UTF-8"):
        read_toml(tmp_path / "r.toml", Route, kind="route")


@pytest.mark.parametrize("name", ["absent.toml", ".", "x" * 5000, "nul\0"], ids=["absent", "folder", "long", "nul"])
def test_a_path_that_cannot_be_read_is_refused(tmp_path, name):
    with pytest.raises(MetError, match="route file"):
        read_toml(tmp_path / name, Route, kind="route")


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "r.toml").touch()
    os.truncate(tmp_path / "r.toml", LARGEST_FILE + 1)
    with pytest.raises(MetError, match="over 16 MB"):
        read_toml(tmp_path / "r.toml", Route, kind="route")


def test_written_text_is_tidy():
    document = {
        "stop": [{"at": (1.0, -0.0, np.float64(0.25)), "via": Inline(a=True, b=None)}],
        "pose": {"my home": {"x": 1e-7}},
        "title": "a",
        "absent": None,
    }
    assert toml_text(document) == (
        'format = 1\ntitle = "a"\n\n[[stop]]\nat = [1, 0, 0.25]\nvia = { a = true }\n\n[pose."my home"]\nx = 1e-07\n'
    )


def test_awkward_values_read_back_unchanged():
    awkward = 'a "b" \\ \n\t\0\x7f é 🦾'
    document = {awkward: [awkward] * 20, "numbers": [0.1 + 0.2, 1e22, -math.inf, 5e-324], "": {"empty": {}}, "no": []}
    assert tomllib.loads(toml_text(document)) == {"format": 1, **document}


def test_text_that_cannot_be_encoded_leaves_the_old_file(tmp_path):
    (tmp_path / "r.toml").write_text("old")
    with pytest.raises(MetError, match="not valid text"):
        write_toml_text(toml_text({"file": "caf\udce9.stl"}), tmp_path / "r.toml")
    assert (tmp_path / "r.toml").read_text() == "old"


def test_any_line_ending_will_do():
    assert parse(HEAD.replace("\n", "\r")) == parse(HEAD.replace("\n", "\r\n")) == parse(HEAD)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("laps =\u00a02", "a no-break space"), ("pace = “slow”", "curly quotes"), ("laps = −1", "a dash")],
)
def test_what_pasting_leaves_is_named(line, cause):
    with pytest.raises(MetError, match=f"which has {cause}"):
        parse(HEAD + line)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_only_a_plain_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "a.toml")
    with pytest.raises(MetError, match="not a plain file"):
        write_toml_text(HEAD, tmp_path / "a.toml")
    assert (tmp_path / "a.toml").is_fifo()


DOTS = "a." * 10_000 + "a"
# Each could leave a careless scan inside a string, and blind to what follows.
PRELUDES = ["", '# """\n', "x = '\\'\n", 'x = "\\\\"\n', 'x = """a\\"""""\n', "x = '''a''''\n", 'x = \'"""\'\n']
SHAPES = {
    "key": (f"{DOTS} = 1", "16 dotted parts"),
    "quoted key": ("\"a\" . 'b'\t." * 5000 + "c = 1", "16 dotted parts"),
    "heading": (f"[{DOTS}]", "16 dotted parts"),
    "list heading": (f"[[ {DOTS} ]]", "16 dotted parts"),
    "inline key": (f"y = [{{ b = 1, {DOTS} = 1 }}]", "16 dotted parts"),
    "inline tables": ("y = " + "{ a = " * 5000, "nested too deeply"),
    "digits": ("y = 0." + "1" * 100_000, "too many digits"),
}


@pytest.mark.parametrize("prelude", PRELUDES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_costly_shape_is_refused_in_little_memory(prelude, shape):
    assert tomllib.loads(HEAD + prelude)
    text, message = SHAPES[shape]
    tracemalloc.start()
    try:
        with pytest.raises(MetError, match=f"line {3 + prelude.count(chr(10))}: .*{message}"):
            parse(HEAD + prelude + text)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("quotes", ['"', "'", '"""', "'''"])
def test_dots_and_brackets_in_text_and_comments_are_free(quotes):
    title = DOTS + "[{" * 100
    assert parse(f"format = 1 # {title}\ntitle = {quotes}{title}{quotes}").title == title


def test_names_are_counted_once_and_entries_each_time(monkeypatch):
    monkeypatch.setattr(toml_file, "MOST_NAMES", 50)
    monkeypatch.setattr(toml_file, "MOST_ENTRIES", 602)
    stop = "[[stop]]\nat = [1, 2.5, 3]\n"  # a heading, a key, a list and three values
    assert len(parse(HEAD + stop * 100).stop) == 100
    with pytest.raises(MetError, match="602 keys, tables and values"):
        parse(HEAD + stop * 101)
    with pytest.raises(MetError, match="50 different keys"):
        parse(HEAD + "".join(f"[t{k}]\nx = [\n[1]\n]\n" for k in range(30)))


def test_only_the_first_wrong_entry_of_a_list_is_described():
    with pytest.raises(MetError, match=r"stop number 1: 1 will not do; give a table$"):
        parse(HEAD + "stop = [" + "1," * 1000 + "]")
