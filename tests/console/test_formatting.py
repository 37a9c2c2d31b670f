import pytest
from PySide6.QtGui import QFont

from met_gui.console.formatting import DEGREE, compact, parse_number, round_down, spoken
from met_gui.console.widgets.parts import Readout
from met_gui.errors import MetError


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.25, "0.25"), (12504, "12500"), (99999, "1e5"), (1.2e6, "1.2e6"), (2e-4, "2e-4")]
)
def test_compact_numbers(value, text):
    assert compact(value) == text


def test_a_reading_near_zero_has_no_sign():
    assert DEGREE.write(-1e-7) == "0.00°"


@pytest.mark.parametrize(("text", "value"), [(" −1,5° ", -1.5), ("2e3", 2000), ("0,125", 0.125)])
def test_typed_numbers(text, value):
    assert parse_number(text, "Target", "°") == value


@pytest.mark.parametrize("text", ["", "inf", "nan", "1,000", "1,2,3", "3 rad"])
def test_what_is_not_one_finite_number_is_refused(text):
    with pytest.raises(MetError, match="Target"):
        parse_number(text, "Target", "°")


def test_round_sizes():
    assert [round_down(value) for value in (0.1, 0.29, 7.0, 1000.0)] == pytest.approx([0.1, 0.2, 5.0, 1000.0])


def test_only_plain_words_are_respelt():
    assert [spoken(name) for name in ("wrist_roll", "panda_joint1", "LF_HAA")] == [
        "Wrist roll",
        "panda_joint1",
        "LF_HAA",
    ]


def test_a_line_that_does_not_fit_is_cut_between_words(qtbot):
    text = "Elbow keeps oscillating and may be unstable: lower its gains"
    qtbot.addWidget(line := Readout("Line", "A line", QFont()))
    line.show_text(text)
    for width in range(80, line.fontMetrics().horizontalAdvance(text) - 5, 7):
        line.resize(width, 20)
        words = line.shown_text.removesuffix("…").split()
        assert words == text.replace(":", ":" * (len(words) > 7)).split()[: len(words)]
        assert line.fontMetrics().horizontalAdvance(line.shown_text) <= width
