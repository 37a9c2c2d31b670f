"""`met tune` and `met sweep`."""

import textwrap
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from met_gui.cli.common import (
    Overwrite,
    Packages,
    SceneFile,
    XacroArguments,
    check_destination,
    compile_with_progress,
    parse_arguments,
    print_table,
    progress_bar,
)
from met_gui.errors import ErrorCode, MetError
from met_gui.terminal import escape_controls, print_err, print_out

if TYPE_CHECKING:
    from met_gui.analysis.autotune.result import JointTuning, TuningResult
    from met_gui.analysis.studies.findings import Findings


def tune(
    model: Annotated[str, typer.Argument(help="A bundled arm's name, or a model file.")],
    out: Annotated[Path | None, typer.Option(metavar="TUNED.toml", help="Save the tuned model here.")] = None,
    joint: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Tune only this joint. Repeatable.")] = None,
    payload: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KG|NAME", help="Keep the margins with this mass, or this payload of the model, too. Repeatable."
        ),
    ] = None,
    phase_margin: Annotated[float, typer.Option(metavar="DEGREES", help="The least phase margin.")] = 45.0,
    gain_margin: Annotated[float, typer.Option(metavar="DB", help="The least gain margin, up and down.")] = 8.0,
    overshoot: Annotated[float, typer.Option(metavar="PERCENT", help="The most overshoot, either way.")] = 25.0,
    sets: Annotated[
        Path | None, typer.Option(metavar="SETS.toml", help="Save the gains as sets, with those for other payloads.")
    ] = None,
    overwrite: Overwrite = False,
    scene: SceneFile = None,
    package: Packages = None,
    arg: XacroArguments = None,
) -> None:
    """Find the fastest gains within given margins and overshoot.

    They keep them in every pose, and are checked on the full simulation.
    """
    from met_gui.analysis.stability.specification import Specification

    specification = Specification(phase_margin, gain_margin, overshoot)
    check_destination(out, ".toml", overwrite=overwrite)
    check_destination(sets, ".toml", overwrite=overwrite)
    if out and sets and out.resolve() == sets.resolve():
        raise MetError("--out and --sets name the same file; give each its own")
    compile_with_progress()

    from met_gui.analysis.autotune.search import autotune
    from met_gui.analysis.conditions.operating_point import OperatingPoint
    from met_gui.analysis.gains import write_gain_sets
    from met_gui.api.arm import load
    from met_gui.api.simulation import Simulation

    arm = load(model, packages=package or [], arguments=parse_arguments(arg), scene=scene)
    payloads = [_mass_or_name(text) for text in payload or ()]
    with Simulation(arm) as sim, progress_bar(f"Tuning {arm.name}") as show:
        result = autotune(OperatingPoint.of(sim._engine), joint or None, specification, payloads, show)
        for name, settings in result.gains.items():
            sim.set_gains(name, **settings)
        tuned = sim.tuned_arm()
    _print_result(result)
    if out and result.usable:
        tuned.save(out, overwrite=overwrite)
    if sets and result.usable:
        write_gain_sets(sets, {"Tuned": result.gains, **result.other_sets}, arm.name, overwrite=overwrite)
        print_out(f"Saved {sets}")
    elif result.other_sets:
        print_out("Add --sets to save the gains for the other payloads.")
    print_out(
        f"Saved {out}" if out and result.usable else "Nothing is saved." if out else "Add --out to save the gains."
    )
    raise typer.Exit(0 if result.met else 1)


_FILTERS = {"notch_hz": "notch", "rate_filter_hz": "rate"}


def _mass_or_name(text: str) -> float | str:
    try:
        return float(text.strip().removesuffix("kg"))
    except ValueError:
        return text


def _rows(name: str, tuning: "JointTuning") -> list[list[str]]:
    """Return a row for each loop, before and after."""
    from met_gui.model.drive import LAW_GAINS

    rows = []
    for label, state in (("before", tuning.before), ("after", tuning.after)):
        settings = state.settings
        filters = [f"{word} {settings[key]:.4g} Hz" for key, word in _FILTERS.items() if settings.get(key)]
        start = [
            name if label == "before" else "",
            label,
            *(f"{settings[gain]:.4g}" for gain in LAW_GAINS[tuning.law]),
            ", ".join(filters) or "-",
        ]
        end = [
            "passed" if state.trial.passed else "failed",
            f"{state.trial.step_overshoot:.0f} %",
            tuning.limited_by if label == "after" else "",
        ]
        for loop, least in state.margins.loops.items():
            phase = f"{least.phase_margin:.1f}°" if least.stable else "unstable"
            gains = (f"{margin:.1f} dB" for margin in (least.gain_margin, least.lower_gain_margin))
            rows.append([*start, loop, phase, *gains, *end])
            start, end = [""] * len(start), [""] * len(end)
    return rows


def _print_result(result: "TuningResult") -> None:
    from met_gui.model.drive import LAW_GAINS

    columns = ["filters", "loop", "phase", "gain up", "gain down", "trials", "overshoot", "limited by"]
    for law, gains in LAW_GAINS.items():
        if rows := [row for name, each in result.joints.items() if each.law == law for row in _rows(name, each)]:
            print_table(["joint", "", *gains, *columns], rows)
            print_out("")
    aim = f"{result.specification.describe()}, with at most {result.specification.overshoot:g} % overshoot,"
    print_out(f"The worst-case specification of {aim} is {'met' if result.met else 'NOT met'}.")
    for sentence in (f"The gains cover {result.covers}.", *result.shortfalls, *result.notes):
        print_out(*textwrap.wrap(escape_controls(sentence), 118, initial_indent="- ", subsequent_indent="  "))


_MOST_JOBS = 1024
_MOST_ROWS_PRINTED, _MOST_MESSAGES_PRINTED = 500, 20
_INTERRUPTED = 130


def sweep(
    study: Annotated[Path, typer.Argument(help="A study file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the results go. By default NAME.results, beside it.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cases at once. By default one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the results of a changed study, and edited tables.")
    ] = False,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Run the scenario's controller, here or on the cluster. It is code.")
    ] = False,
) -> None:
    """Run a scenario over many gains and model parameters.

    The study gives a grid or random draws. Run it again to resume.
    """
    from met_gui.analysis.studies.controllers import require_allowed
    from met_gui.analysis.studies.results import FINDINGS, HEAT_MAP, TABLE, Results, results_folder
    from met_gui.analysis.studies.study import read_study, read_study_file
    from met_gui.analysis.studies.sweep import run_study

    if jobs is not None and not 1 <= jobs <= _MOST_JOBS:
        raise MetError(f"--jobs is {jobs}; give 1 to {_MOST_JOBS}")
    read_study_file(study)  # refuse what can be refused before compiling
    compile_with_progress()
    checked, folder = read_study(study, allow_code=allow_code), out or results_folder(study)
    require_allowed(checked.plan.scenario, checked.plan.allow_code)
    try:
        results = Results(folder, checked.fingerprint, overwrite=overwrite)
    except MetError as error:
        replace = ", and --overwrite replaces them" * (error.code == ErrorCode.FILE_EXISTS)
        raise error.with_hint(f"--out puts the results in another folder{replace}") from None
    with closing(results):
        try:
            for note in checked.notes:
                print_err(note)
            if results.outcomes:
                print_err(f"Resuming: {len(results.outcomes):,} of {len(checked.cases):,} cases are done already.")
            with progress_bar(checked.name) as show:
                findings = run_study(checked, results, show, jobs=jobs, scheduler=scheduler, tell=print_err)
        except KeyboardInterrupt:
            print_err(
                f"Interrupted after {len(results.outcomes):,} of {len(checked.cases):,} cases. Run it again to resume."
            )
            raise typer.Exit(_INTERRUPTED) from None
    _print_findings(findings)
    print_out(f"Wrote {folder / TABLE}, {folder / FINDINGS} and {folder / HEAT_MAP}")
    raise typer.Exit(0 if findings.passed else 1)


def _print_findings(findings: "Findings") -> None:
    from met_gui.analysis.studies.output import printed_table

    study, outcomes = findings.study, list(findings.outcomes.values())
    print_table(*printed_table(study, outcomes[:_MOST_ROWS_PRINTED]))
    messages = [
        f"Case {n + 1} {each.status}: {said}" for n, each in findings.outcomes.items() if (said := findings.message(n))
    ]
    print_out("", *messages[:_MOST_MESSAGES_PRINTED])
    if len(outcomes) > _MOST_ROWS_PRINTED or len(messages) > _MOST_MESSAGES_PRINTED:
        print_out("The rest is in the CSV file.")
    for finding in findings.requirements if len(study.plan.parameters) > 1 else ():
        print_out(f"{finding.title}: {finding.ranking}")
    if findings.worst is not None:
        print_out(f"The worst is case {findings.worst + 1}: {study.describe_case(findings.worst)}")
    print_out(f"{study.name}: {findings.summary}")
