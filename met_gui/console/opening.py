"""The slow part of opening an arm. Nothing here touches Qt, so it runs on a worker thread."""

from dataclasses import dataclass
from pathlib import Path

from met_gui.console.background import Progress
from met_gui.model.manipulator import Manipulator
from met_gui.scene.arm_scene import ArmScene
from met_gui.servo.defaults import Overload, complete, find_overloads
from met_gui.simulation.diagnosis import Diagnostician
from met_gui.simulation.engine import Engine
from met_gui.simulation.warm_up import compile_kernels, is_compiled


@dataclass(frozen=True)
class OpenedArm:
    path: Path
    engine: Engine  # not yet started
    diagnostician: Diagnostician
    scene: ArmScene
    overloads: list[Overload]


def prepare_arm(path: Path, model: Manipulator, progress: Progress) -> OpenedArm:
    begun = 0.0
    if not is_compiled():
        begun = 0.85
        compile_kernels(lambda share, stage: progress(0.85 * share, f"{stage} (on this first start only)"))

    def report(share: float, stage: str) -> None:
        progress(begun + (1.0 - begun) * share, stage)

    report(0.1, "Setting up the servos")
    model = complete(model)
    overloads = find_overloads(model) if any("may sag or stall" in note for note in model.notes) else []
    report(0.25, "Starting the simulation")
    engine = Engine(model)
    diagnostician = Diagnostician(engine.mechanism, engine.telemetry)
    report(0.4, "Reading the shapes")
    scene = ArmScene(model, lambda done, total: report(0.4 + 0.6 * done / max(total, 1), "Reading the shapes"))
    return OpenedArm(path, engine, diagnostician, scene, overloads)
