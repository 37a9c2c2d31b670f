"""Advice on a missing package fits the way that MET was installed."""

import sys

import pytest

from met_gui import extras
from met_gui.paths import PACKAGE


@pytest.mark.parametrize(("python", "typed"), [("/a/python", "/a/python"), ("/a b/python", '"/a b/python"')])
def test_the_advice_names_this_python(monkeypatch, python, typed):
    monkeypatch.setattr(sys, "executable", python)
    assert extras.how_to_get("pygame-ce") == f"Run: {typed} -m pip install pygame-ce"


def test_a_bundle_is_not_offered_as_a_python(monkeypatch):
    monkeypatch.setattr(extras, "IS_BUNDLE", True)
    advice = extras.how_to_get("pygame-ce")
    assert advice.startswith("A bundle cannot be added to")
    assert sys.executable not in advice


def test_no_other_module_words_the_advice_itself():
    assert [path.name for path in PACKAGE.rglob("*.py") if b"pip install" in path.read_bytes()] == ["extras.py"]
