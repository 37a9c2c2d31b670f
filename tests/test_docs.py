"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from met_gui.simulation.scenario.performance import Performance
from met_gui.simulation.scenario.reader import read_scenario
from met_gui.simulation.scenario.trajectory_csv import read_trajectory
from support.arms import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)[1]


@pytest.mark.parametrize("page", ["docs/scripting.md", "docs/hardware.md", "docs/space.md"])
def test_python_examples_run_and_their_own_checks_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "\nassert " in example(page, "python")
    exec(example(page, "python"), {})


@pytest.mark.parametrize("page", ["docs/runs.md", "docs/hardware.md", "docs/review.md"])
def test_scenario_examples_pass(page, tmp_path):
    (tmp_path / "example.toml").write_text(example(page, "toml"))
    performance = Performance(read_scenario(tmp_path / "example.toml"))
    performance.connect(allow_hardware=False)
    performance.run()
    assert not performance.engine.close()
    assert performance.passed
    assert not performance.engine.faults


def test_the_trajectory_example_reads(tmp_path):
    (tmp_path / "example.csv").write_text(example("docs/runs.md", "csv"))
    assert read_trajectory(tmp_path / "example.csv", load("puma560")._model).times == (0.0, 1.5, 3.0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text()))
