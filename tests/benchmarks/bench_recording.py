"""A 30-minute recording of the SSRMS: memory while it is made, opening it, exporting it and scrubbing it.

Run: xvfb-run -a -s "-screen 0 1600x900x24" python tests/benchmarks/bench_recording.py [--short | --seconds 1800]
Linux only. The file takes a gigabyte or so in TMPDIR, and its export five more.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from mcap.reader import make_reader
from PySide6.QtWidgets import QApplication

from met_gui.features.catalog import new_engine

sys.path.insert(0, str(Path(__file__).parents[1]))

from met_gui.console.state.loading import prepare_recording
from met_gui.engine.commands import SetServo, SetSignal
from met_gui.files.writing import atomic_write
from met_gui.model.loading import read_model
from met_gui.recording import layout
from met_gui.recording.reader import read_recording
from met_gui.recording.writer import Recorder
from met_gui.servo.defaults import complete
from support.console_bench import open_window, spin


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def record(path, seconds):
    engine = new_engine(complete(read_model("ssrms")))
    joints, began, memory = engine.model.moving_joints, time.perf_counter(), []
    recorder = Recorder(engine, path)
    engine.submit(*(SetSignal(joint.name, "sine", 0.1, 0.02 + 0.003 * k) for k, joint in enumerate(joints)))
    for part in range(1, 31):
        engine.submit(SetServo(joints[0].name, {"kp": joints[0].drive.servo.kp * (1 + part / 100)}))
        engine.advance(round(part * seconds / 30 / engine.step) - engine.tick)
        memory.append(resident_megabytes())
    recorder.stop()
    if recorder.error:
        raise recorder.error
    print(f"Recorded {seconds:g} s in {time.perf_counter() - began:.1f} s: {path.stat().st_size / 1e6:.0f} MB")
    print(
        "Resident memory (the ring fills during the first 64 s):",
        ", ".join(f"{memory[k - 1]:.0f} MB at {k * seconds / 30:g} s" for k in (2, 10, 20, 30)),
    )


def compare_readers(path):
    told = [time.perf_counter()]
    run = read_recording(path, lambda share: told.append(time.perf_counter()))
    told.append(time.perf_counter())
    print(
        f"MET opens it in {told[-1] - told[0]:.2f} s, telling progress {len(told) - 2} times, "
        f"at most {1000 * np.diff(told).max():.0f} ms apart"
    )
    began = time.perf_counter()
    with path.open("rb") as file:
        messages = make_reader(file).iter_messages([layout.TELEMETRY_TOPIC], log_time_order=False)
        count = sum(1 for _ in messages)
    assert count == len(run.time)
    print(f"The mcap library reads its {count:,} messages, undecoded, in {time.perf_counter() - began:.2f} s")


def compare_exports(path):
    """Both write the same rows to the same disk, and wait for it."""
    run, out = read_recording(path), path.with_suffix(".csv")
    began = time.perf_counter()
    run.export(out)
    ours, size = time.perf_counter() - began, out.stat().st_size
    out.unlink()
    began = time.perf_counter()
    with atomic_write(out, overwrite=False) as stream:
        for rows in run.telemetry.blocks():
            stream.write("".join(",".join(map(repr, row)) + "\r\n" for row in rows.tolist()).encode())
    plain = time.perf_counter() - began
    out.unlink()
    print(
        f"MET exports {size / 1e6:.0f} MB of CSV in {ours:.1f} s, and Python's repr of each cell takes {plain:.1f} s: "
        f"{plain / ours:.1f} times as long"
    )


def scrub(path, frames):
    window = open_window("ssrms")
    recording, began = prepare_recording(path, lambda share, stage: None), time.perf_counter()
    window.runs.show_recording(recording)
    window.controls.set_running(False)
    QApplication.processEvents()
    print(f"The first frame of the replay takes {1000 * (time.perf_counter() - began):.0f} ms")
    spin(0.5)
    scrubber, view = window.tools.replay.scrubber, window.viewport.view
    sweep = np.linspace(1, scrubber.maximum(), frames).astype(int)
    for title, places in (("Dragging", sweep), ("Jumping at random", np.random.default_rng(0).permutation(sweep))):
        times, drawn = [], view.frames_drawn
        for place in places.tolist():
            began = time.perf_counter()
            scrubber.setValue(place)
            while window.display.instant.tick != place:
                spin(0.001)
            QApplication.processEvents()  # the painting
            times.append(1000 * (time.perf_counter() - began))
        median, slow, worst = np.percentile(times, (50, 95, 100))
        print(
            f"{title}: {median:.0f} ms a frame (95 % within {slow:.0f}, worst {worst:.0f}); "
            f"{view.frames_drawn - drawn} frames drawn for {frames} places"
        )
    window.close_without_asking()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only check that it works, on a one-minute run")
    parser.add_argument("--seconds", type=float, default=1800, help="the length of the recording")
    options = parser.parse_args()
    short = options.short
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MET_CONFIG_DIR"] = folder
        path = Path(folder, "run.mcap")
        record(path, 60 if short else options.seconds)
        compare_readers(path)
        compare_exports(path)
        scrub(path, 30 if short else 300)


if __name__ == "__main__":
    main()
