"""Opening a log's files, each by its kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError, within
from met_gui.files.places import is_file, is_folder
from met_gui.logs.bag_table import read_bag
from met_gui.logs.csv_table import read_csv
from met_gui.logs.mat_table import read_mat
from met_gui.logs.table import Table
from met_gui.recording.layout import is_recording
from met_gui.recording.reader import read_recording
from met_gui.recording.run import Run

LARGEST_CSV, LARGEST_MAT = 200_000_000, 800_000_000  # [bytes]
MOST_FILES = 100
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log")
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
_BAG_INDEX = "metadata.yaml"


@dataclass(frozen=True, eq=False)
class LogFiles:
    """What a log's files hold: tables, or one of MET's own recordings."""

    paths: tuple[Path, ...]
    tables: list[Table]
    recording: Run | None = None

    @property
    def name(self) -> str:
        return " and ".join(path.name for path in self.paths)


def is_log(path: Path) -> bool:
    """Whether a path is of a kind that can only be a log or a trajectory. MET's own recording is not."""
    if path.suffix.casefold() == ".mcap":
        return is_file(path) and not is_recording(path)
    kinds = (*TEXT_SUFFIXES, ".mat", ".bag", ".db3")
    return path.suffix.casefold() in kinds or path.name == _BAG_INDEX or is_file(path / _BAG_INDEX)


def read_tables(path: Path, progress: Progress = no_progress) -> list[Table]:
    """Return the tables in a CSV file, a MATLAB file or a ROS bag."""
    with within(path):
        if is_file(path / _BAG_INDEX):
            return read_bag(path, progress)
        if is_folder(path):
            raise MetError(f"it is a folder with no {_BAG_INDEX}, so it is not a ROS 2 bag; choose a file")
        try:
            size, suffix = path.stat().st_size, path.suffix.casefold()
            if not is_file(path):  # opening a pipe would wait for ever
                raise MetError("it is not a file; choose a CSV file, a MATLAB file or a ROS bag")
            if suffix in BAG_SUFFIXES:
                return read_bag(path, progress)
            kind, largest = ("MATLAB", LARGEST_MAT) if suffix == ".mat" else ("CSV", LARGEST_CSV)
            if size > largest:
                raise MetError(f"it is over {largest // 10**6} MB, the limit for a {kind} file; choose a smaller one")
            return read_mat(path) if suffix == ".mat" else [read_csv(path, progress)]
        except OSError as error:
            raise MetError(f"it cannot be read: {error.strerror or error}; check the path") from error


def open_files(paths: Sequence[Path], progress: Progress = no_progress) -> LogFiles:
    paths = tuple(dict.fromkeys(path.absolute().parent if path.name == _BAG_INDEX else path for path in paths))
    if not 0 < len(paths) <= MOST_FILES:
        raise MetError(f"a log cannot have {len(paths)} files; give from 1 to {MOST_FILES}")
    if len({path.name for path in paths}) < len(paths):
        raise MetError("two of the log's files have the same name, so a mapping cannot tell them apart; rename one")
    tables: list[Table] = []
    for number, path in enumerate(paths):
        if path.suffix.casefold() == ".mcap" and not is_log(path):
            if len(paths) > 1:
                raise MetError(f"{path} is one of MET's recordings, which is a whole log; open it alone")
            return LogFiles(paths, [], read_recording(path, progress))

        def partly(share: float, done: int = number) -> None:
            progress((done + share) / len(paths))

        tables += read_tables(path, partly)
    return LogFiles(paths, tables)
