"""The pinned versions agree with pyproject.toml and leave nothing to chance."""

import ast
import re
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def pin_lines(name):
    lines = [line.partition(";") for line in (ROOT / "packaging" / name).read_text().splitlines() if line[0] != "#"]
    return [pin for pin, _, marker in lines if not marker or Marker(marker).evaluate()]


RUN = dict(line.split("==") for line in pin_lines("requirements.txt"))
EVERYTHING = RUN | dict(line.split("==") for line in pin_lines("requirements-dev.txt"))


def unmet(requirements, pins):
    wanted = [r for r in map(Requirement, requirements) if not r.marker or r.marker.evaluate({"extra": ""})]
    pinned = [pins.get(canonicalize_name(r.name)) for r in wanted]
    return [str(r) for r, version in zip(wanted, pinned, strict=True) if not version or version not in r.specifier]


@pytest.mark.parametrize("name", ["requirements.txt", "requirements-dev.txt", "requirements-bundle.txt"])
def test_pins_are_names_and_versions_only(name):
    assert [line for line in pin_lines(name) if not re.fullmatch(r"[a-z0-9-]+==[0-9][0-9a-z.]*", line)] == []


def test_users_get_all_that_met_and_its_editable_install_need():
    assert unmet([*PROJECT["project"]["dependencies"], *PROJECT["build-system"]["requires"]], RUN) == []


def test_developers_get_the_development_tools_and_every_extra():
    extras = PROJECT["project"]["optional-dependencies"].values()
    assert unmet([need for extra in extras for need in extra], EVERYTHING) == []


@pytest.mark.parametrize("pins", [RUN, EVERYTHING], ids=["run", "development"])
def test_what_the_pins_need_is_pinned_too(pins):
    assert unmet([need for name in pins for need in requires(name) or []], pins) == []


def test_the_packaging_folder_does_not_hide_the_packaging_library():
    assert not (ROOT / "packaging/__init__.py").exists()


def test_an_old_python_can_read_the_bootstrap_script():
    assert ast.parse((ROOT / "packaging/bootstrap.py").read_text(encoding="utf-8"), feature_version=(3, 8)).body
