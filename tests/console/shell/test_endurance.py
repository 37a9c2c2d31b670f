"""Hard use leaves nothing behind."""

import weakref

from met_gui.console.startup.application import collect_between_arms
from support.endurance import has_no_jobs, live_objects, open_arm, qt_objects, visit_workspace, wait_until


def test_old_engines_scenes_and_rows_are_freed(open_console):
    console = open_console("planar3")
    console.controls.set_running(True)
    for name in console.workspaces.choices:
        visit_workspace(console, name)
    old, counts = [], []
    for workspaces in (("Fly", "Tune"), ("Space", "Drive"), ("Motion", "Drive")):
        for name, arm in zip(workspaces, ("puma560", "planar3"), strict=True):
            old += map(weakref.ref, (console.engine, console.runs.arm.scene, console.display.run.telemetry))
            open_arm(console, arm)
            visit_workspace(console, name)
        console.workspaces.enter("Drive")
        console.light_theme.trigger()
        wait_until(lambda: has_no_jobs(console))
        live_objects()
        counts.append(qt_objects(console))
    assert not [each() for each in old if each()]
    grown = counts[2] - counts[1]
    assert not {name: count for name, count in grown.items() if count > 1}  # Qt makes tab bars as it needs them


def test_the_first_engine_goes_though_the_collector_was_told_to_pass_it_by(open_console):
    console = open_console("planar3")
    first = weakref.ref(console.engine)
    collect_between_arms(console.runs)
    for arm in ("puma560", "planar3"):
        wait_until(lambda: has_no_jobs(console))  # the one that closes an arm holds it
        open_arm(console, arm)
    assert first() is None


def test_the_hint_follows_the_workspace_until_it_is_dismissed(open_console):
    console = open_console("planar3", "Hardware")
    assert "emulator" in console.banner.message.text()
    console.report("No")
    console.workspaces.enter("Review")
    assert console.banner.message.text() == "No."
    for _ in range(2):
        console.banner.dismiss.trigger()
    console.workspaces.enter("Tune")
    assert console.banner.isHidden()
