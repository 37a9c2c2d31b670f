"""The manual's examples run, its links lead somewhere, and the controls that it names exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import met_gui as met
from met_gui.analysis.gains import read_gain_sets, switch_commands
from met_gui.analysis.stability.required import find_margin
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.cli import app
from met_gui.devices.profiles import check_profile
from met_gui.engine.facts import Tripped
from met_gui.features.controller.commands import allow_controllers
from met_gui.files.toml_file import toml_kind
from met_gui.hmdp.server import Server
from met_gui.model.editing.dh_table import TEMPLATES
from met_gui.paths import RESOURCES
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from support.arms import load
from support.controllers import built

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
XACRO = """<robot name="cell" xmlns:xacro="http://www.ros.org/wiki/xacro">
<link name="$(arg prefix)base"/><xacro:include filename="$(find tools)/tool.xacro"/></robot>"""


def examples(language):
    """Return every block of that language, by its page and its number there."""
    block = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return {
        f"{page.stem}-{number}": text
        for page in PAGES
        for number, text in enumerate(block.findall(page.read_text("utf-8")), 1)
    }


SCRIPTS, FILES = examples("python"), examples("toml")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the files that examples name."""
    monkeypatch.chdir(tmp_path)
    Path("vendor/tools").mkdir(parents=True)
    shutil.copytree(RESOURCES / "controllers", "my_laws")
    named = {"wave.toml": FILES["motions-1"], "push.toml": FILES["runs-1"], "cell.urdf.xacro": XACRO}
    named["bench.toml"] = FILES["scenes-1"]
    for name, text in (named | {"vendor/tools/tool.xacro": "<robot/>"}).items():
        Path(name).write_text(text, "utf-8")
    return tmp_path


@pytest.mark.parametrize("name", [name for name in SCRIPTS if name != "hmdp-1"])
def test_scripts_run_and_their_own_checks_hold(name, folder):
    if '"pid.so"' in SCRIPTS[name]:
        built(Path("my_laws/pid.c").read_text("utf-8"), folder, "pid")
    exec(SCRIPTS[name], scope := {})
    sims = [each for each in scope.values() if isinstance(each, met.Simulation)]
    facts = [event.facts for sim in sims for event in sim._engine.events_since(0)[0]]
    assert all(each.provoked for each in facts if isinstance(each, Tripped))
    if name == "controllers-1":
        assert len(SCRIPTS[name].splitlines()) <= 10
        assert scope["sim"].run(0.001)["elbow.position"][0] == pytest.approx(0.5, abs=1e-3)


def test_the_hmdp_client_uploads(folder):
    with met.Simulation(load("puma560")) as sim:
        server = Server(sim._engine)
        try:
            server.start(port=0)
            sim.start()
            script, count = re.subn(r'HmdpClient\("[^"]*"', f'HmdpClient("{server.addresses[0]}"', SCRIPTS["hmdp-1"])
            assert count == 1
            exec(script, {})
            assert sim.run(0.3)["waist.command"][-1] > 0.0
        finally:
            server.stop()


@pytest.mark.parametrize("name", FILES)
def test_files_do_what_they_show(name, folder):
    text, path = FILES[name], folder / "example.toml"
    if name == "model-files-2":  # a joint to add to the first
        text = f'{FILES["model-files-1"]}\n[[link]]\nname = "hand"\n{text}'
    path.write_text(text, "utf-8")
    match toml_kind(path):
        case "scenario":
            scenario = read_scenario(path)
            allow_controllers(command for _, command in scenario.commands)
            player = ScenarioPlayer(scenario)
            player.connect(allow_hardware=False)
            player.run(find_margin=find_margin)
            assert not player.session.close()
            assert player.passed
            assert not (player.faults if name == "protection-1" else player.engine.log.faults)
        case "study":
            study = read_study(path)
            assert run_case(study.plan, study.cases[-1]).status in ("passed", "failed")
        case "gain sets":
            sim = met.Simulation(load("planar3"))
            sim._engine.submit(*switch_commands(read_gain_sets(path)["gentle"]))
            assert sim.gains("shoulder")["kp"] == 4000
        case "device profile":
            assert check_profile(str(path)).driver == "visa"
        case "log mapping":
            for file in ("angles.csv", "currents.csv"):
                Path(file).write_text("Joint_2\n45\n45.001\n")
            log = met.read_log(["angles.csv", "currents.csv"], load("planar3"), path)
            assert log["elbow.position"][0] == pytest.approx(1 - 1.5708)
            assert log["elbow.torque"][0] == pytest.approx(45 * 0.11 * 0.45)
        case "scene":
            assert not met.Simulation(met.load("puma560", scene=path)).run(0.1).events
        case "motion":
            assert met.Simulation(load("puma560")).play_motion(path) == "wave"
        case _:
            assert not met.Simulation(met.load(path)).run(0.1).events


def test_the_trajectory_plays(folder):
    ((_, text),) = examples("csv").items()
    Path("example.csv").write_text(text)
    sim = met.Simulation(load("puma560"))
    sim.play_trajectory("example.csv")
    assert sim.run(6.0)["waist.command"].max() == pytest.approx(0.349066)


def test_the_command_line_takes_every_command_shown():
    commands = typer.main.get_command(app).commands
    shown = re.findall(r"(?:^| )met (\w.*)", "\n".join(examples("sh").values()), re.MULTILINE)
    assert shown
    for line in shown:
        name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)


def test_no_example_escapes_these_tests():
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)
    assert {language for language, _ in blocks} <= {"python", "toml", "csv", "sh", ""}
    assert not [
        text for language, text in blocks if not language and re.search(r"^(met|import|format) ", text, re.MULTILINE)
    ]


def test_menu_entries_and_the_controls_of_the_tour_exist():
    sources = [*(ROOT / "met_gui/console").rglob("*.py"), *(ROOT / "resources/demos").glob("*.toml")]
    words = "".join(path.read_text("utf-8") for path in sources).replace("&", "")
    bold = re.findall(r"\*\*([^*]+)\*\*", " ".join(MANUAL.split()))
    tour = re.findall(r"\*\*([^*]+)\*\*", " ".join((ROOT / "docs/tour.md").read_text("utf-8").split()))
    named = [text for text in bold if "▸" in text] + [text for text in tour if not text.endswith(".")]
    labels = {label for text in named for label in text.split(" ▸ ")} - {
        "PUMA 560",
        "Elbow",
        "Add held",
        "Template",
        *TEMPLATES,
    }  # computed
    assert {label for label in labels if not re.search(f'"{re.escape(label)}…?"', words)} == set()


def test_every_picture_is_shown_and_small():
    for picture in (ROOT / "docs/images").iterdir():
        assert f"images/{picture.name})" in MANUAL
        assert picture.stat().st_size < 300_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text("utf-8"))
    )
