"""Text from files reaches the terminal as text."""

import json
import os
import subprocess
import sys
import unicodedata

import pytest

import met_gui
from met_gui.terminal import escape_controls
from support.command_line import met, met_here

HOSTILE = "a\x1b[2J\r\nPASSED \x9b\x7f\u202e[/bold]"
SHOWN = r"a\x1b[2J\r\nPASSED \x9b\x7f\u202e[/bold]"


def test_every_control_code_is_spelt_out_and_other_text_is_kept():
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    for letter in map(chr, range(0x10000)):
        if unicodedata.category(letter) in {"Cc", "Zl", "Zp", "Cs"} or unicodedata.bidirectional(letter) in reordering:
            assert escape_controls(letter).encode("ascii").decode("unicode_escape") == letter != escape_controls(letter)
    assert escape_controls("C:\\arms 5° N·m 肘 می\u200cرود") == "C:\\arms 5° N·m 肘 می\u200cرود"


def test_a_scenario_cannot_forge_a_verdict(tmp_path):
    name = json.dumps(HOSTILE).replace("\x7f", "\\u007f")
    requirement = f'{{ name = {name}, channel = "elbow.position", measure = "peak", at_least_deg = 720 }}'
    text = f'format = 1\nname = {name}\narm = "planar3"\nduration_s = 0.01\nrequirement = [{requirement}]'
    (tmp_path / "s.toml").write_text(text)
    lines = met_here("run", tmp_path / "s.toml").stdout.splitlines()
    assert [SHOWN in line for line in lines] == [True, True]
    assert lines[0].startswith("FAILED")


def test_a_refusal_spells_out_a_files_name():
    (line,) = met("export", HOSTILE + ".mcap", "a.csv").stderr.splitlines()
    assert SHOWN in line


NOISY = """
import sys, warnings
from met_gui.cli.common import print_table, progress_bar
import met_gui
from met_gui.terminal import guard_terminal, print_err
guard_terminal()
text = sys.argv[1]
warnings.warn(text)
print_table([text], [])
with progress_bar(text):
    print_err(text)
    print("a library says \\x1b[35m", file=sys.stderr)
raise ValueError("\\x1b[2J")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="pseudo-terminals")
def test_warnings_tables_progress_bars_and_libraries_are_escaped_on_a_real_terminal():
    ours, theirs = os.openpty()
    environment, said = os.environ | {"TERM": "xterm", "COLUMNS": "200"}, b""
    with subprocess.Popen([sys.executable, "-c", NOISY, HOSTILE], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            while b"ValueError: " not in said or not said.endswith(b"\n"):
                said += terminal.read(4096)
    text = said.decode()
    assert text.count(SHOWN) >= 4
    assert r"a library says \x1b[35m" in text
    assert not any(code in text for code in ("\x1b[2J", "\nPASSED", "\x9b", "\x7f", "\u202e"))


def test_check_spells_out_a_scenarios_name(tmp_path):
    name = json.dumps(HOSTILE).replace("\x7f", "\\u007f")
    (tmp_path / "s.toml").write_text(f'format = 1\nname = {name}\narm = "planar3"\nduration_s = 0.01')
    assert SHOWN in met("check", tmp_path / "s.toml").stdout.splitlines()[0]


def test_a_scripts_error_spells_out_a_files_name():
    with pytest.raises(met_gui.MetError) as refusal:
        met_gui.read_recording(HOSTILE)
    assert SHOWN in str(refusal.value)
