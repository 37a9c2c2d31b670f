"""A study on one core, on two, and on Dask. Run: python tests/benchmarks/bench_sweep.py [CASES]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.8
CLUSTER = Path(__file__).parents[1] / "analysis/studies/loopback_cluster.py"
SCENARIO = """format = 1
arm = "puma560"
duration_s = 60
command = [{ at_s = 0, signal = { joint = "elbow", shape = "sine", amplitude_deg = 5, frequency_hz = 0.5 } }]
requirement = [{ channel = "elbow.error", measure = "rms", at_most_deg = 5 }]
"""
STUDY = 'format = 1\nscenario = "scenario.toml"\ndraws = {}\nvary = [{{ parameter = "mass", factor_range = [1, 2] }}]'


def sweep(folder, name, *options):
    """Return the whole command's time, start-up included, and its table."""
    command, start = [sys.executable, "-m", "met_gui", "sweep", "study.toml", "--out", name], time.perf_counter()
    subprocess.run([*command, *options], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, (folder / name / "table.csv").read_bytes()


def main(cases=400):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scenario.toml").write_text(SCENARIO)
        (folder / "study.toml").write_text(STUDY.format(cases))
        subprocess.run([sys.executable, "-m", "met_gui", "check", folder / "study.toml"], check=True)  # compiles
        (one, table), (two, second) = (sweep(folder, jobs, "--jobs", jobs) for jobs in "12")
        with subprocess.Popen([sys.executable, CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
            dask, third = sweep(folder, "dask", "--scheduler", cluster.stdout.readline().decode().strip())
    same = table == second == third
    print(f"\none core {one:.1f} s; two {two:.1f} s: {one / two:.2f}× (target {TARGET}×)")
    print(f"two Dask workers {dask:.1f} s; the three tables {'are identical' if same else 'DIFFER'}")
    return 0 if same and one / two >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
