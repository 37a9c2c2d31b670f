"""A study's findings as HTML: a page of their own, and a section of a run's report."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from met_gui.analysis.report.page import StudySection
from met_gui.analysis.report.svg import Axes, Plot, with_room
from met_gui.analysis.report.templates import render
from met_gui.analysis.studies.findings import Finding, Findings
from met_gui.analysis.studies.output import csv_table, heat_maps
from met_gui.errors import MetError
from met_gui.files.writing import atomic_write
from met_gui.model.toml.writer import model_hash

_WIDTH = 360
_MOST_REQUIREMENTS_PLOTTED = 24


@dataclass(frozen=True, slots=True)
class _Part:
    finding: Finding
    plots: list[Plot]


def _histogram(finding: Finding) -> list[Plot]:
    if not (bins := finding.histogram):
        return []
    totals, bounds = bins.passed + bins.failed, finding.bounds_near_histogram
    ends = np.array([*bins.edges, *bounds])
    across = (float(ends.min()) / 1.3, float(ends.max()) * 1.3) if bins.logarithmic else with_room(ends)
    tallest = float(totals.max())
    axes = Axes(
        across,
        (0.0, 1.1 * tallest),
        finding.requirement.unit,
        _WIDTH,
        logarithmic=bins.logarithmic,
        y_spacing=tallest < 5,
    )
    areas = [
        ("passed", "passed", axes.bars(bins.edges, 0.0 * totals, bins.passed)),
        ("failed", "failed", axes.bars(bins.edges, bins.passed, totals)),
    ]
    plot = axes.plot("Cases", "", "their value")
    return [replace(plot, areas=[each for each in areas if each[2]], uprights=list(map(axes.across, bounds)))]


def _envelope(findings: Findings, finding: Finding) -> list[Plot]:
    if not (spread := finding.envelope):
        return []
    scale, times, scenario = finding.channel_scale, spread.times, findings.study.scenario
    heights = with_room(scale * spread.least, scale * spread.greatest, finding.channel_bounds)
    axes = Axes((0.0, scenario.ticks * scenario.step), heights, "s", _WIDTH)
    traces = [("median", axes.line(times, scale * spread.median))]
    if finding.worst is not None and (worst := findings.response(finding, finding.worst)) is not None:
        traces.append((f"case {finding.worst + 1}", axes.line(np.repeat(times, 2), scale * worst)))
    areas = [("all", "outer", axes.area(times, scale * spread.least, scale * spread.greatest))]
    if spread.has_percentiles:
        areas.append(("5 to 95 %", "inner", axes.area(times, scale * spread.lower, scale * spread.upper)))
    return [
        replace(
            axes.plot(finding.requirement.channel, finding.channel_unit, "time"),
            traces=traces,
            areas=areas,
            levels=list(map(axes.down, finding.channel_bounds)),
            bands=axes.bands([finding.judged_time(scenario.step)]),
        )
    ]


def _render(template: str, findings: Findings) -> bytes:
    study, plotted = findings.study, sorted(findings.requirements, key=lambda each: not each.failures)
    parts = [
        _Part(each, _histogram(each) + _envelope(findings, each))
        for each in findings.requirements
        if each in plotted[:_MOST_REQUIREMENTS_PLOTTED]
    ]
    on_a_map = findings.complete and study.seed is None  # over draws a map is too coarse to be worth the room
    return render(
        template,
        study=study,
        findings=findings,
        parts=parts,
        heat=heat_maps(study, list(findings.outcomes.values())) if on_a_map else None,
        model_hash=model_hash(study.scenario.model),
    )


def findings_page(findings: Findings) -> bytes:
    return _render("findings.html", findings)


def export_findings(findings: Findings, path: Path, *, overwrite: bool) -> None:
    """Write the page, or for a name that ends in .csv the table of the cases that have run."""
    if (suffix := path.suffix.casefold()) not in (".html", ".htm", ".csv"):
        raise MetError(f"cannot write a study's results to {path}: end the name in .html or .csv")
    content = csv_table(findings.study, findings.outcomes) if suffix == ".csv" else findings_page(findings)
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(content)


def report_section(findings: Findings) -> StudySection:
    scenario, html = findings.study.scenario, _render("study_section.html", findings).decode()
    passed = sum(each.status == "passed" for each in findings.outcomes.values())
    verdict = f"{passed:,} of {len(findings.outcomes):,} cases passed{' so far' * (not findings.complete)}"
    return StudySection(html, verdict, findings.passed, scenario.name, model_hash(scenario.model))
