"""Running one case. This is all that a worker does, here or on a cluster, and it reads no file of the study's."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from met_gui.analysis.diagnostician import Diagnostician, Unstable
from met_gui.analysis.stability.required import find_margin
from met_gui.analysis.studies.controllers import ready_to_run
from met_gui.analysis.studies.parameters import Variation, varied, varied_commands
from met_gui.analysis.studies.responses import ResponseCollector, Sampling
from met_gui.engine.engine import Engine
from met_gui.engine.loop import advance
from met_gui.errors import MetError
from met_gui.features.catalog import FEATURES
from met_gui.features.harmonic.readback import ever_clipped
from met_gui.jit.cache import cache_folder
from met_gui.model.checks.validation import validate
from met_gui.model.notes import list_names
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.scenario import Scenario
from met_gui.version import __version__

Case = tuple[float, ...]  # one number for each parameter, in the file's units
Status = Literal["passed", "failed", "faulted", "refused", "crashed"]
HAS_RUN = ("passed", "failed", "faulted")  # the others never became a run


@dataclass(frozen=True)
class Plan:
    """The scenario and the variations that all the cases of a study share."""

    scenario: Scenario
    parameters: tuple[Variation, ...]
    allow_code: bool = False  # the user's word that the scenario's controllers may run
    binaries: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # their libraries and FMUs, by hash
    sampling: Sampling = field(default_factory=Sampling)

    def scenario_of(self, case: Case) -> Scenario:
        """Return the scenario with a case's values, or refuse a model that they make impossible."""
        model = validate(varied(self.scenario.model, self.parameters, case))
        return replace(varied_commands(self.scenario, self.parameters, case), model=model)


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one case."""

    status: Status
    values: tuple[float | None, ...]  # of each requirement, in SI units; None where there was nothing to measure
    message: str = ""
    responses: bytes = field(default=b"", repr=False)  # as the plan's sampling packs them
    reasons: tuple[str, ...] = ()  # for each requirement, why it fails whatever its bounds; older results have none

    def reason(self, place: int) -> str:
        return self.reasons[place] if self.reasons else ""

    def fails(self, place: int, requirement: Requirement) -> bool:
        """A case that ran and gave no value has failed that requirement. One that never ran is not judged."""
        value = self.values[place]
        return self.status in HAS_RUN if value is None else not requirement.allows(value)

    @classmethod
    def without_values(cls, plan: Plan, status: Status, message: str) -> "Outcome":
        return cls(status, (None,) * len(plan.scenario.requirements), message)


def build_name() -> str:
    """Return what must be the same for two results to be comparable: the version and the kernels' sources."""
    modules = advance.__module__, *(feature.kernel for feature in FEATURES)
    folders = "".join(cache_folder(module).name for module in modules)
    return f"MET {__version__} (kernels-{hashlib.sha256(folders.encode()).hexdigest()[:16]})"


def run_case(plan: Plan, case: Case) -> Outcome:
    try:
        scenario = ready_to_run(plan.scenario_of(case), plan.binaries, plan.allow_code)
        player = ScenarioPlayer(scenario)
        collector = ResponseCollector(plan.sampling, player.engine.telemetry)
        player.run(lambda share: collector.collect(), find_margin)
    except MetError as error:
        return Outcome.without_values(plan, "refused", str(error))
    except Exception as error:  # whatever one case meets, such as a lack of memory, must not cost the others
        return Outcome.without_values(plan, "crashed", f"{type(error).__name__}: {error}")
    found = (verdict.value for verdict in player.verdicts)
    values = tuple(None if value is None or math.isnan(value) else value for value in found)
    responses = collector.packed({each.requirement.channel for each in player.verdicts if each.has_response})
    reasons = tuple(each.finding.failure for each in player.verdicts)
    if faults := player.faults:
        return Outcome("faulted", values, f"at {faults[0].time:g} s: {faults[0].text}", responses, reasons)
    return Outcome("passed" if player.passed else "failed", values, _remarks(player.engine), responses, reasons)


def _remarks(engine: Engine) -> str:
    """Say what the table's numbers would hide: clipping, and a lasting oscillation."""
    remarks = []
    if clipped := ever_clipped(engine.readback):
        remarks.append(f"the motion was clipped to the limits of {list_names(clipped)}")
    found = Diagnostician(engine.mechanism, engine.telemetry).diagnose(engine.tick)
    if swinging := [each.joint for each in found if isinstance(each, Unstable)]:
        remarks.append(f"still oscillating at the end, so perhaps unstable: {list_names(swinging)}")
    return "; ".join(dict.fromkeys(remarks))
