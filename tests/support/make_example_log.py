"""Write the tour's simulated log: a PUMA 560 with a worn shoulder and elbow, as a rig would log it.

Run: python tests/support/make_example_log.py
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from met_gui.logs.table import SIMULATED_MARK
from met_gui.paths import RESOURCES
from support.rig_logs import excited, rig_columns

WEAR = {"shoulder": 1.6, "elbow": 2.0}  # factors on the friction


def worn_puma():
    model, drives = met.load("puma560")._model, {}
    for name, factor in WEAR.items():
        drive = model.joint(name).drive
        coulomb = tuple(factor * level for level in drive.motor.coulomb)
        drives[name] = replace(drive, motor=replace(drive.motor, viscous=factor * drive.motor.viscous, coulomb=coulomb))
    return met.Arm(model.with_drives(drives))


if __name__ == "__main__":
    columns = rig_columns(excited(worn_puma(), 10.0), steps=(0.01, 0.01), counts=2**17, noise=0.02, skew=0.004)
    title = f"# {SIMULATED_MARK}, not measured: a PUMA 560 with a worn shoulder and elbow, and noise added"
    formats = ["%.5f" if "[rad]" in heading else "%.2f" for heading in columns]
    rows, header = np.column_stack(list(columns.values())), f"{title}\n{','.join(columns)}"
    np.savetxt(RESOURCES / "logs" / "puma560-simulated.csv", rows, formats, ",", header=header, comments="")
