"""Judging a requirement on a finished run."""

from met_gui.analysis.stability.required import find_margin
from met_gui.api.arguments import plain
from met_gui.engine.facts import Judgement
from met_gui.errors import MetError
from met_gui.features.catalog import new_blueprint
from met_gui.recording.run import Run
from met_gui.scenario.judge import new_verdict, read_recorded, recorded_roles
from met_gui.scenario.requirement_tables import read_requirement, requirement_table


def judge(run: Run, **keys: float | str | None) -> Judgement:
    """Judge a run by a requirement, given with the keys of a scenario's ``[[requirement]]``.

    Its times are those of ``run.time``. The result has ``passed``, ``value``, and ``found`` in words.
    """
    if not isinstance(run, Run):
        raise MetError(f"judge needs a run, from sim.run or met_gui.read_recording, not {run!r}")
    telemetry = run.telemetry
    table = requirement_table(plain({key: value for key, value in keys.items() if value is not None}))
    requirement = read_requirement(table, run.model, run.units, telemetry.ticks, telemetry.step)
    verdict = new_verdict(requirement, new_blueprint(run.model), telemetry.step, recorded_roles(run.events))
    if state := read_recorded(verdict, run):
        verdict.conclude(find_margin(state, requirement))
    return verdict.judgement()
