"""What is public stays for ever, so each change to it is made on purpose, in public_surface.txt too."""

import inspect
import re
from pathlib import Path

import met_gui as met
from support.arms import load

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
MANUAL = " ".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))


def signature(function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    text = str(inspect.Signature([p for p in parameters if p.name != "self"]))
    return re.sub(r"<function .*?>", "…", text)


def members():
    """Yield each public name with its value. Instances show what a constructor adds, too."""
    sim = met.Simulation(load("planar3"))
    examples = {"Arm": load("planar3"), "Simulation": sim, "Run": sim.run(0.0), "HmdpClient": met.HmdpClient}
    for name in met.__all__:
        yield name, None if name in ("Arm", "Run", "MetError") else getattr(met, name)  # only MET makes these
        for member in dir(examples.get(name)):
            if not member.startswith("_"):
                yield f"{name}.{member}", getattr(getattr(met, name), member, None)


def surface():
    return [name + (signature(value) if callable(value) else "") for name, value in members()]


def test_the_names_and_arguments_are_those_that_were_released():
    assert surface() == (HERE / "public_surface.txt").read_text("utf-8").splitlines()


def test_the_manual_names_each():
    code = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))))
    assert [name for name, _ in members() if name.rpartition(".")[2] not in code] == []


def test_results_have_the_members_that_the_manual_lists():
    sim = met.Simulation(arm := load("planar3"))
    tuned, loop = sim.autotune("wrist"), sim.loop_response("wrist")
    sim.move({"wrist": 0.1})
    results = {
        "An event": sim.run(0.0).events[0],
        "`solve_ik`": arm.solve_ik(arm.pose(arm.home)),
        "One of `gaps`": arm.gaps(arm.home)[0],
        "A hit": arm.first_hit([[-0.5, -1, 0]]),
        "`foresee`": sim.foresee(),
        "One of `left_out_pairs`": arm.left_out_pairs[0],
        "`flight`": sim.flight,
        "`step_metrics`": loop.step,
        "`loop_response`": loop,
        "`autotune`": tuned,
        "One of its `joints`": tuned.joints["wrist"],
        "A `before` or `after`": tuned.joints["wrist"].after,
        "Its `margins`": tuned.joints["wrist"].after.margins,
        "Its `trial`": tuned.joints["wrist"].after.trial,
    }
    table = (DOCS / "scripting.md").read_text("utf-8").partition("## Results")[2]
    for title, result in results.items():
        listed = re.findall(r"`(\w+)`", re.search(rf"\n\| {title} \|(.*)", table)[1])
        assert listed
        assert [name for name in listed if not hasattr(result, name)] == [], title
