"""Running a study's remaining cases, in local worker processes or on a Dask cluster.

A worker that dies costs at most its own case. A cluster's workers need MET, but none of the study's files.
"""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from met_gui.analysis.studies.case import Case, Outcome, Plan, build_name, run_case
from met_gui.analysis.studies.controllers import require_allowed
from met_gui.analysis.studies.findings import Findings, find_findings
from met_gui.analysis.studies.output import csv_table, heat_map_page
from met_gui.analysis.studies.pages import findings_page
from met_gui.analysis.studies.results import FINDINGS, HEAT_MAP, TABLE, Results
from met_gui.analysis.studies.study import Study
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError, one_line
from met_gui.extras import how_to_get
from met_gui.paths import OWN_GROUP, own_command

_ATTEMPTS = 2
_BROKEN = (OSError, EOFError, ValueError, pickle.UnpicklingError)
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """A local worker process, started again when it dies. ``close`` may come from another thread."""

    def __init__(self, plan: Plan, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
        self._plan, self._lock, self._closed = plan, threading.Lock(), False
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, case: Case) -> Outcome:
        for _ in range(_ATTEMPTS):
            ready = self._process is not None
            try:
                ready = ready or self._start()
                outcome = self._ask(case)
                assert isinstance(outcome, Outcome)
                return outcome
            except _BROKEN as error:
                cause = self._end() or str(error)
        if not ready:
            raise MetError(f"a worker process cannot start ({cause}); free some memory, and run the study again")
        return Outcome.without_values(self._plan, "crashed", f"its worker process died twice ({cause})")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
                self._process.wait()

    def _start(self) -> bool:
        with self._lock:
            if self._closed:
                raise EOFError
            self._process = subprocess.Popen(
                own_command(f"{__package__}.worker"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                start_new_session=True,  # Ctrl-C is for the command, which then ends its workers
                creationflags=OWN_GROUP,
            )
        if self._ask(self._plan) != build_name():
            raise MetError("MET was changed while the study ran; run it again")
        return True

    def _ask(self, message: object) -> object:
        assert self._process
        assert self._process.stdin
        assert self._process.stdout
        # Pickled twice, so that the worker can listen for the pipe's end before its slow imports.
        self._process.stdin.write(pickle.dumps(pickle.dumps(message)))
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def _end(self) -> str:
        with self._lock:
            process, self._process = self._process, None
        if not process:
            return ""
        with suppress(OSError), process:  # leaving closes the pipes, and waits
            process.kill()
        return f"exit status {process.wait()}"

    def serve(self, waiting: deque[tuple[int, Case]], done: queue.Queue[tuple[int, Outcome] | Exception]) -> None:
        try:
            while not self._closed:
                try:
                    number, case = waiting.popleft()
                except IndexError:
                    return
                done.put((number, self.run(case)))
        except Exception as error:  # raised again on the thread that waits
            done.put(error)
        finally:
            self._end()


def run_locally(
    plan: Plan, cases: Mapping[int, Case], jobs: int | None = None, while_waiting: Callable[[], object] = lambda: None
) -> Generator[tuple[int, Outcome]]:
    """Yield each case's number and outcome as it ends. Closing the generator ends the workers, as does an error."""
    waiting = deque(cases.items())
    done: queue.Queue[tuple[int, Outcome] | Exception] = queue.Queue()
    # A worker is killed at the end, so it cannot clear away its own copies of a controller's files.
    scratch = tempfile.TemporaryDirectory(prefix="met-study-", ignore_cleanup_errors=True) if plan.binaries else None
    workers = [
        _Worker(plan, {"TMPDIR": scratch.name} if scratch else {}) for _ in range(min(jobs or core_count(), len(cases)))
    ]
    try:
        for worker in workers:
            threading.Thread(target=worker.serve, args=(waiting, done), daemon=True).start()
        for _ in cases:
            result = None
            while result is None:
                while_waiting()
                with suppress(queue.Empty):
                    result = done.get(timeout=0.2)  # on Windows, Ctrl-C does not end a wait
            if isinstance(result, Exception):
                raise result
            yield result
    finally:
        for worker in workers:
            worker.close()
        if scratch:
            scratch.cleanup()


_CONNECTING_TIME = 10  # [s]
_MOST_SUBMITTED = 2000  # at once, to spare the scheduler


def _run_packed(build: str, plan: bytes, case: Case) -> Outcome:
    if build != build_name():
        raise MetError(f"a worker has {build_name()}, and this is {build}; install the same on all")
    return run_case(pickle.loads(plan), case)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise MetError(f"--scheduler needs Dask, which is not installed. {how_to_get('distributed')}") from None
    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        return distributed.Client(address, timeout=_CONNECTING_TIME, set_as_default=False)
    except Exception as error:  # each of Dask's transports has its own
        raise MetError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); give a running one, as tcp://HOST:8786"
        ) from error


def run_on_cluster(
    plan: Plan, cases: Mapping[int, Case], address: str, jobs: int | None, tell: Callable[[str], None]
) -> Generator[tuple[int, Outcome]]:
    """Yield each case's number and outcome as it ends. Closing the generator withdraws the rest."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        try:
            if not client.nthreads():
                tell(f"The scheduler at {address} has no workers yet; waiting for one.")
            # As a task, which outlives a worker. Scattered data would not.
            packed = client.submit(bytes, pickle.dumps(plan))
            waiting, running, numbers = iter(cases.items()), as_completed(loop=client.loop), {}

            def submit(count: int) -> None:
                for number, case in islice(waiting, count):
                    future = client.submit(_run_packed, build_name(), packed, case, pure=False)
                    numbers[future.key] = number
                    running.add(future)

            submit(jobs or _MOST_SUBMITTED)
            for future in running:
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = Outcome.without_values(plan, "crashed", "every worker that was given it died")
                yield numbers.pop(future.key), outcome
                submit(1)
        except MetError:
            raise
        except Exception as error:  # Dask hands on whatever a worker or the network raised
            raise MetError(
                f"the cluster failed ({one_line(error)}); check "
                "that it runs and its workers have MET, then run the study again to resume"
            ) from error


def run_study(
    study: Study,
    results: Results,
    progress: Progress = no_progress,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda news: None,
) -> Findings:
    """Run the cases that ``results`` does not hold yet, and write the result files."""
    require_allowed(study.plan.scenario, study.plan.allow_code)
    left = {number: case for number, case in enumerate(study.cases) if number not in results.outcomes}

    def show_progress() -> None:
        progress(len(results.outcomes) / len(study.cases))

    show_progress()
    if left:
        if scheduler is None:
            running = run_locally(study.plan, left, jobs, show_progress)  # which may cancel in the midst of a case
        else:
            running = run_on_cluster(study.plan, left, scheduler, jobs, tell)
        with closing(running):
            for number, outcome in running:
                results.add(number, outcome)
                show_progress()
    outcomes = [results.outcomes[number] for number in range(len(study.cases))]
    results.write(TABLE, csv_table(study, results.outcomes))
    results.write(HEAT_MAP, heat_map_page(study, outcomes))
    findings = find_findings(study, results.outcomes)
    results.write(FINDINGS, findings_page(findings))
    return findings


def run_in_folder(study: Study, folder: Path, progress: Progress, *, jobs: int, overwrite: bool) -> Findings:
    with closing(Results(folder, study.fingerprint, overwrite=overwrite)) as results:
        return run_study(study, results, progress, jobs=jobs)
