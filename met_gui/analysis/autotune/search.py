"""Tuning joints in turn until each keeps its margins with the others' new gains, and passes its trials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from met_gui.analysis.autotune.joint_tuner import JointTuner
from met_gui.analysis.autotune.payloads import choose_payloads, inertia_changes
from met_gui.analysis.autotune.result import Conduct, JointTuning, TuningResult, find_shortfalls
from met_gui.analysis.autotune.trials import Trial, run_trials, trial_constraints
from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.idle_law import why_law_is_idle
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.structure import NO_PAYLOAD, describe_payload
from met_gui.analysis.gains import GainSet
from met_gui.analysis.linear.user_law import NotLinearError, linear_law
from met_gui.analysis.progress import nth_part, part_of
from met_gui.analysis.stability.specification import DEFAULT_SPECIFICATION, Specification
from met_gui.analysis.stability.worst_case import (
    Payloads,
    Workspace,
    WorstCase,
    analyse_cases,
    checked_payloads,
    distinct,
)
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.model.notes import list_names
from met_gui.model.structure import Payload
from met_gui.servo.records import MODES

_MOST_REDESIGNS = 6
_MOST_TRIAL_ROUNDS = 5
_SLOWEST_TRIED = 2.0  # [s] a set that is only offered is not simulated if a joint takes longer to respond

Trials = dict[Payload, dict[str, Trial]]


def _round_of(progress: Progress, number: int) -> Progress:
    """Give a round that may not be the last most of what is left of the bar."""
    return part_of(progress, 1.0 - 0.3**number, 1.0 - 0.3 ** (number + 1))


@dataclass(frozen=True)
class _Outcome:
    point: OperatingPoint
    margins: dict[str, WorstCase]
    trials: Trials

    def trial(self, joint: str) -> Trial:
        """Return one that the joint failed, or else the one that overshoots most."""
        trials = (each[joint] for each in self.trials.values())
        return max(trials, key=lambda trial: (not trial.passed, not trial.holds_quietly, trial.step_overshoot))

    def share(self, aim: Specification) -> float:
        """Return how much of the margins the worst joint keeps."""
        return min(least.worst.share_met(aim) for least in self.margins.values())

    def failing(self, aim: Specification) -> set[Payload]:
        cases = (case for least in self.margins.values() for case in least.cases)
        trials = (trial for each in self.trials.values() for trial in each.values())
        return {case.payload for case in cases if case.share_met(aim) < 1.0} | {
            t.payload for t in trials if not t.passed
        }


class _Search:
    """The search for one set of gains."""

    def __init__(
        self,
        point: OperatingPoint,
        joints: list[str],
        workspace: Workspace,
        aim: Specification,
        *,
        thorough: bool = True,
    ) -> None:
        self.workspace, self.aim, self._thorough = workspace, aim, thorough
        self.tuners = [JointTuner(point, joint, workspace, aim) for joint in joints]
        for tuner in () if thorough else self.tuners:
            tuner.situations = workspace.deciding(point.model.joint_index(tuner.joint))

    def margins(self, point: OperatingPoint, progress: Progress, *, brief: bool = False) -> dict[str, WorstCase]:
        found = {}
        for k, tuner in enumerate(self.tuners):
            situations, part = (
                tuner.designed_for if brief else tuner.situations,
                nth_part(progress, k, len(self.tuners)),
            )
            found[tuner.joint] = WorstCase.of(analyse_cases(point, tuner.joint, situations, part), self.aim)
        return found

    def trials(self, point: OperatingPoint, progress: Progress, *, brief: bool = False) -> Trials:
        scales = {t.joint: t.response_time + t.swing_time for t in self.tuners}
        payloads = self.workspace.payloads[: 1 if brief else None]
        return {
            payload: run_trials(point, payload, scales, self.aim.overshoot, nth_part(progress, k, len(payloads)))
            for k, payload in enumerate(payloads if self._thorough or max(scales.values()) < _SLOWEST_TRIED else ())
        }

    def meet_margins(
        self, point: OperatingPoint, pending: list[JointTuner], progress: Progress
    ) -> tuple[OperatingPoint, dict[str, WorstCase]]:
        for attempt in range(_MOST_REDESIGNS):
            stage = _round_of(progress, attempt)
            for k, tuner in enumerate(pending):
                stage(0.6 * k / len(pending))
                point = point.with_servo(tuner.joint, tuner.design(point))
            margins = self.margins(point, part_of(stage, 0.6, 1.0))
            pending = [tuner for tuner in self.tuners if tuner.learn_from_cases(list(margins[tuner.joint].cases))]
            if not pending:
                break
        return point, margins

    def tune(self, point: OperatingPoint, progress: Progress) -> _Outcome:
        for tuner in self.tuners:
            point = point.with_servo(tuner.joint, tuner.gentle_gains())
        for tuner in self.tuners[1:]:  # so that in the first real round each sees the others tuned
            progress(0.0)
            point = point.with_servo(tuner.joint, tuner.design(point, or_nearest=False, draft=True))
        pending, outcomes = self.tuners, []
        for attempt in range(_MOST_TRIAL_ROUNDS):
            stage = _round_of(progress, attempt)
            point, margins = self.meet_margins(point, pending, part_of(stage, 0.0, 0.8))
            outcome = _Outcome(point, margins, self.trials(point, part_of(stage, 0.8, 1.0)))
            if not outcome.trials:
                return outcome
            outcomes.append(outcome)
            pending = [t for t in self.tuners if not ((trial := outcome.trial(t.joint)).passed or trial.overloaded)]
            if not pending or not all(least.stable for least in margins.values()):
                break
            for tuner in pending:
                tuner.learn_from_trial(point, outcome.trial(tuner.joint))
        # Slower gains that cured nothing are no better.
        return min(outcomes, key=lambda outcome: sum(not outcome.trial(t.joint).passed for t in self.tuners))

    def unloaded(self, point: OperatingPoint, asked: Sequence[Payload]) -> list[str]:
        """Return the joints that payloads were asked for and make no difference to."""

        def heaviest(joint: str, payloads: Sequence[Payload]) -> float:
            postures = self.workspace.only(payloads).extremes(point.model.joint_index(joint))
            return max(point.in_posture(posture).inertia(joint) for posture in postures)

        loads = [payload for payload in asked if payload != NO_PAYLOAD]
        joints = [tuner.joint for tuner in self.tuners if loads]
        return [joint for joint in joints if heaviest(joint, loads) < 1.001 * heaviest(joint, [NO_PAYLOAD])]

    def harmed(self, before: OperatingPoint, after: OperatingPoint, progress: Progress) -> list[str]:
        """Return the joints that were not tuned, and kept the margins at their extremes before but do not now."""

        def passes(point: OperatingPoint, index: int) -> bool:
            progress(index / len(point.joints))
            try:
                cases = analyse_cases(point, point.joints[index], self.workspace.deciding(index))
            except NotLinearError:  # a user's controller leaves this joint free
                return False
            return all(case.share_met(self.aim) >= 1.0 for case in cases)

        others = set(before.driven) - {tuner.joint for tuner in self.tuners}
        return [j for k, j in enumerate(before.joints) if j in others and not passes(after, k) and passes(before, k)]


def _why_untunable(point: OperatingPoint, joint: str) -> str:
    index = point.model.joint_index(joint)
    if index in point.controlled:
        return (
            f"a controller of your own has {joint}, so its gains are idle; vary the parameters in a study, or clear it"
        )
    return why_law_is_idle(joint, MODES[point.modes[index]], point.roles.get(joint))


def _chosen_joints(point: OperatingPoint, joints: str | Iterable[str] | None) -> list[str]:
    given = (
        [name for name in point.driven if not _why_untunable(point, name)] or point.driven if joints is None else joints
    )
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not names:
        raise MetError("there is no joint to tune; name at least one that is driven")
    names = [point.joints[index] for index in sorted({point.servo_index(name) for name in names})]
    for name in names:
        if why := _why_untunable(point, name):
            raise MetError(why)
    try:
        if point.controller:
            linear_law(point)
    except NotLinearError as error:
        raise error.with_hint("autotune needs a linear model of the whole arm, so clear the controller") from None
    return names


def _in_words(payloads: Iterable[Payload]) -> str:
    return list_names(["the bare arm" if each == NO_PAYLOAD else describe_payload(each) for each in payloads])


def _tune_for(
    point: OperatingPoint,
    joints: list[str],
    workspace: Workspace,
    aim: Specification,
    required: list[Payload],
    optional: list[Payload],
    progress: Progress,
    *,
    thorough: bool,
) -> tuple[_Search, _Outcome]:
    """Find a set for the required payloads, and for as many of the others as it can serve."""
    progress(0.0)
    chosen, attempt = choose_payloads(point, joints, workspace, aim, required, optional), 0
    while True:
        search = _Search(point, joints, workspace.only(chosen), aim, thorough=thorough)
        outcome = search.tune(point, _round_of(progress, attempt))
        if not (failing := outcome.failing(aim)) or len(chosen) == len(required):
            return search, outcome
        others = chosen[len(required) :]
        kept = [payload for payload in others if payload not in failing]
        chosen, attempt = required + (kept if len(kept) < len(others) and not attempt else []), attempt + 1


def _other_sets(
    point: OperatingPoint,
    joints: list[str],
    workspace: Workspace,
    aim: Specification,
    rest: list[Payload],
    progress: Progress,
) -> tuple[dict[str, GainSet], list[str]]:
    """Return sets for the payloads that the first does not serve, and a note on each."""
    rest = sorted(rest, key=lambda payload: inertia_changes(point, joints, point.posture.payload, payload).max())
    sets, notes, count = {}, [], len(rest)
    while rest:
        part = nth_part(progress, count - len(rest), count)
        search, outcome = _tune_for(point, joints, workspace, aim, rest[:1], rest[1:], part, thorough=False)
        payloads = search.workspace.payloads
        rest = [payload for payload in rest if payload not in payloads]
        trials = [trial for each in outcome.trials.values() for trial in each.values()]
        if any(trial.overloaded for trial in trials):
            notes.append(f"No set is offered for {_in_words(payloads)}: a motor cannot carry the weight.")
        elif not all(least.stable for least in outcome.margins.values()):
            notes.append(f"No set is offered for {_in_words(payloads)}: no gains found are stable.")
        else:
            name = " / ".join(p.name or (f"{p.mass:g} kg" if p != NO_PAYLOAD else "No payload") for p in payloads)
            sets[name] = {tuner.joint: tuner.settings(outcome.point) for tuner in search.tuners}
            verdict = "keeps the margins at the extremes of inertia, and "
            verdict += "passed the trials" if trials else "was not simulated, as it is so slow"
            if outcome.failing(aim):
                verdict = "is the nearest that was found, and falls short too"
            notes.append(f"The set “{name}” {verdict}. For the full check, hold that payload and tune again.")
    return sets, notes


def autotune(
    point: OperatingPoint,
    joints: str | Iterable[str] | None = None,
    specification: Specification = DEFAULT_SPECIFICATION,
    payloads: Payloads = (),
    progress: Progress = no_progress,
) -> TuningResult:
    """Find gains for some joints or all. Nothing is changed: the result's ``gains`` are a set to switch to.

    They are for the payload in force and ``payloads``, and as far as they can be for the bare arm and the model's own.
    """
    point.posture.structure.require_no_contact()
    names, old = _chosen_joints(point, joints), point.servoed()
    kept = {constraint.name for constraint in trial_constraints(point)}
    opened = [constraint.name for constraint in point.posture.structure.constraints if constraint.name not in kept]
    required = distinct([point.posture.payload, *checked_payloads(payloads, point.model)])
    listed = distinct([*required, NO_PAYLOAD, *checked_payloads(point.model.payloads, point.model)])
    with one_blas_thread():
        workspace, optional = Workspace(old), listed[len(required) :]
        search, new = _tune_for(
            old, names, workspace, specification, required, optional, part_of(progress, 0.0, 0.6), thorough=True
        )
        brief = not new.failing(specification)  # only if the new gains fall short does it matter how the old ones fail
        margins = search.margins(old, part_of(progress, 0.6, 0.7), brief=brief)
        was = _Outcome(old, margins, search.trials(old, part_of(progress, 0.7, 0.8), brief=brief))
        harmed = search.harmed(old, new.point, part_of(progress, 0.8, 0.82))
        served = [payload for payload in search.workspace.payloads if payload not in new.failing(specification)]
        rest = [payload for payload in listed if payload not in search.workspace.payloads and served]
        other_sets, offers = _other_sets(old, names, workspace, specification, rest, part_of(progress, 0.82, 1.0))
        unloaded = search.unloaded(old, required)

    tunings = {}
    for tuner in search.tuners:
        joint = point.model.joint(name := tuner.joint)
        before = Conduct(tuner.previous, was.margins[name], was.trial(name))
        after = Conduct(tuner.settings(new.point), new.margins[name], new.trial(name))
        shortfalls = find_shortfalls(joint, tuner, after, specification)
        tunings[name] = JointTuning(joint.drive.servo.law, before, after, tuner.limited_by, shortfalls)
    usable = all(
        t.after.margins.stable and (t.after.trial.passed or not t.before.trial.passed) for t in tunings.values()
    )
    notes = [] if usable else ["The gains found are not fit to use, so the old ones stay."]
    if (
        usable
        and any(t.shortfalls for t in tunings.values())
        and new.share(specification) < min(was.share(specification), 1.0)
    ):
        usable, notes = False, ["The gains found come no nearer than the old ones, which stay."]
    if unloaded:
        where = f"A payload is at the origin of {point.model.tool} unless it is given a centre of mass"
        notes.append(f"{where}, and there it adds no inertia to {list_names(unloaded)}.")
    if usable and harmed:
        notes.append(f"With these gains the margins of {list_names(harmed)} fall short; tune all the joints together.")
    if point.why_one_pose:
        notes.append(f"The margins are for the present pose only: {point.why_one_pose}.")
    if opened:
        notes.append(f"The trials move each joint, so they ran with {list_names(opened)} open.")
    if joints is None and (passive := [joint.name for joint in point.model.moving_joints if joint.passive]):
        notes.append(f"Passive joints have no servo to tune: {list_names(passive)}.")
    notes += [f"Not tuned: {_why_untunable(point, j)}." for j in point.driven if joints is None and j not in names]
    left_out = (
        [
            f"These gains are not for {_in_words(rest)}: no one set was found that meets the specification with every "
            "payload without making a joint many times slower. To insist on one, give the payloads."
        ]
        if rest
        else []
    )
    progress(1.0)
    covers = _in_words(served) if served else "none of the loads"
    return TuningResult(specification, tunings, usable, (*offers, *notes), covers, tuple(left_out), other_sets)
