"""A study's folder of results. Each outcome is appended to a journal at once, so that any interruption can be resumed.

A line of the journal is a CRC and some JSON. The first names the study; the rest are outcomes, and the hashes of the
files that were written, by which MET tells its own from those that someone has edited.
"""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from met_gui.analysis.studies.case import Outcome
from met_gui.errors import ErrorCode, MetError
from met_gui.files.places import is_file
from met_gui.files.writing import FileInUseError, atomic_write, open_locked, write_failure

JOURNAL, TABLE, HEAT_MAP, FINDINGS = "cases.journal", "table.csv", "heat_map.html", "findings.html"


def _line(entry: Mapping[str, object]) -> bytes:
    text = json.dumps(entry).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _entry(line: bytes) -> dict[str, Any]:
    """Return nothing for a torn or damaged line. Its case is run again."""
    checksum, _, text = line.strip().partition(b" ")
    return dict(json.loads(text)) if text and checksum == b"%08x" % zlib.crc32(text) else {}


def _heading(fingerprint: str) -> bytes:
    return _line({"format": 1, "study": fingerprint})


def _outcomes(entries: Iterable[Mapping[str, Any]]) -> dict[int, Outcome]:
    return {
        each["case"]: Outcome(
            each["status"],
            tuple(each["values"]),
            each["message"],
            base64.b64decode(each.get("responses", "")),
            tuple(each.get("reasons", ())),
        )
        for each in entries
        if "case" in each
    }


def results_folder(study: Path) -> Path:
    return study.with_suffix(".results")


def has_results(folder: Path, fingerprint: str) -> bool:
    """Return whether a folder's journal is of this very study, without reading it all."""
    heading = _heading(fingerprint)
    with suppress(OSError):
        if is_file(folder / JOURNAL):
            with (folder / JOURNAL).open("rb") as journal:
                return journal.read(len(heading)) == heading
    return False


def read_outcomes(folder: Path, fingerprint: str) -> dict[int, Outcome]:
    """Return those that a folder holds of this very study, and change nothing. A sweep may be writing there."""
    try:
        content = (folder / JOURNAL).read_bytes() if is_file(folder / JOURNAL) else b""
    except OSError as error:
        raise MetError(f"cannot read {folder / JOURNAL}: {error.strerror}; check the folder") from error
    return _outcomes(map(_entry, content.splitlines())) if content.startswith(_heading(fingerprint)) else {}


class Results:
    """A study's journal and result files.

    With ``overwrite``, another study's results and edited files are replaced. This study's outcomes never are.
    """

    def __init__(self, folder: Path, fingerprint: str, *, overwrite: bool = False) -> None:
        self.folder, self._overwrite = folder, overwrite
        self.outcomes: dict[int, Outcome] = {}
        self._written: set[str] = set()
        try:
            if folder.exists() and not folder.is_dir():
                raise MetError(f"{folder} is not a folder, and the results go there; move or rename it")
            folder.mkdir(parents=True, exist_ok=True)
            self._journal = open_locked(folder / JOURNAL, os.O_CREAT | os.O_APPEND)
            try:
                self._resume(fingerprint)
            except BaseException:
                self.close()
                raise
        except FileInUseError:
            raise MetError(f"another run of a study is writing to {folder}; wait until it ends") from None
        except OSError as error:
            raise write_failure(folder, error) from error

    def _resume(self, fingerprint: str) -> None:
        self._journal.seek(0)
        content, heading = self._journal.readall(), _heading(fingerprint)
        ours = content.startswith(heading)
        if not (ours or heading.startswith(content) or self._overwrite):
            raise MetError(
                f"{self.folder} holds other results: the study, its scenario, its model, its controller or MET has "
                "changed; move them, or have them replaced",
                ErrorCode.FILE_EXISTS,
            )
        entries = [_entry(line) for line in content.splitlines()] if ours else []
        self.outcomes, self._written = _outcomes(entries), {entry["wrote"] for entry in entries if "wrote" in entry}
        for name in (TABLE, HEAT_MAP, FINDINGS):
            self._check_replaceable(name)
            if not ours:  # or an interruption would leave the old table beside the new journal
                (self.folder / name).unlink(missing_ok=True)
        self._journal.truncate(content.rfind(b"\n") + 1 if ours else 0)
        if not ours:
            self._append(heading)

    def _check_replaceable(self, name: str) -> None:
        path = self.folder / name
        if self._overwrite or not os.path.lexists(path):
            return
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() not in self._written:
            raise MetError(f"{path} is not as this study left it; move it, or have it replaced", ErrorCode.FILE_EXISTS)

    def _append(self, line: bytes) -> None:
        try:
            while line:
                line = line[self._journal.write(line) :]
        except OSError as error:
            raise write_failure(self.folder / JOURNAL, error) from error

    def add(self, number: int, outcome: Outcome) -> None:
        self.outcomes[number] = outcome
        if outcome.status != "crashed":  # that may be the computer's doing, so the next run tries again
            entry = {"case": number, "status": outcome.status, "values": outcome.values, "message": outcome.message}
            responses = base64.b64encode(outcome.responses).decode()
            self._append(_line(entry | {"responses": responses, "reasons": outcome.reasons}))

    def write(self, name: str, content: bytes) -> None:
        self._check_replaceable(name)
        if (digest := hashlib.sha256(content).hexdigest()) not in self._written:
            self._append(_line({"wrote": digest}))
            self._written.add(digest)
        with atomic_write(self.folder / name, overwrite=os.path.lexists(self.folder / name)) as stream:
            stream.write(content)

    def close(self) -> None:
        self._journal.close()
