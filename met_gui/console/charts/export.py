"""Saving charts as PNG, SVG or CSV."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QBuffer, QIODevice, QObject, QPoint, QRect, Signal
from PySide6.QtGui import QImage, QImageWriter, QPaintDevice, QPainter
from PySide6.QtWidgets import QApplication

from met_gui.console.jobs import JobRunner
from met_gui.console.widgets.dialogs import Dialogs
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.spreadsheet import as_text_cell
from met_gui.files.writing import atomic_write
from met_gui.model.geometry import Array

_PNG_SCALE = 2  # sharp enough for a slide or a printed report
_ROWS_AT_ONCE = 2000
_IN_ASCII = str.maketrans({"·": "*", "°": "deg", "²": "^2", "−": "-", "±": "+-"})  # a spreadsheet garbles the rest
Column = tuple[str, str, Array]  # a name, a unit and values


class Exportable(Protocol):
    def geometry(self) -> QRect: ...
    def draw_into(self, painter: QPainter) -> None: ...
    def columns(self) -> list[Column]: ...


def prepare_export(charts: Sequence[Exportable], path: Path, *, overwrite: bool = False) -> Callable[[Progress], None]:
    """Take what the charts show now, arranged as they are, and return the work of writing it."""
    suffix = path.suffix.lower()
    if suffix not in (".png", ".svg", ".csv"):
        raise MetError(f"cannot export the plots to {path}; choose a name that ends in .png, .svg or .csv")
    if suffix == ".csv":
        if not (columns := [column for chart in charts for column in chart.columns()]):
            raise MetError("there are no curves to export yet")
        return partial(_write_csv, path, overwrite, _without_repeats(columns))
    picture = _picture(charts, vector=suffix == ".svg")

    def write(_: Progress) -> None:
        with atomic_write(path, overwrite=overwrite) as stream:
            stream.write(picture)

    return write


def _without_repeats(columns: list[Column]) -> list[Column]:
    """A column of times or frequencies stands once, before all the columns that share it."""
    kept: list[Column] = []
    latest: dict[str, bytes] = {}
    for name, unit, values in columns:
        if latest.get(name) != (content := values.tobytes()):
            latest[name] = content
            kept.append((name, unit, values))
    return kept


def _write_csv(path: Path, overwrite: bool, columns: list[Column], progress: Progress = no_progress) -> None:
    longest = max(len(values) for _, _, values in columns)
    with atomic_write(path, overwrite=overwrite) as stream:

        def write(rows: object) -> None:
            csv.writer(text := io.StringIO()).writerows(rows)  # type: ignore[arg-type]
            stream.write(text.getvalue().encode())

        write([[as_text_cell(f"{name} [{unit or '-'}]".translate(_IN_ASCII)) for name, unit, _ in columns]])
        for start in range(0, longest, _ROWS_AT_ONCE):
            progress(start / longest)
            cells = (values[start : start + _ROWS_AT_ONCE].tolist() for _, _, values in columns)
            write(zip_longest(*([cell if cell == cell else None for cell in column] for column in cells)))


def _picture(charts: Sequence[Exportable], *, vector: bool) -> bytes:
    frame = QRect()
    for chart in charts:
        frame |= chart.geometry()
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)

    def draw(device: QPaintDevice) -> None:
        with QPainter(device) as painter:
            painter.fillRect(QRect(QPoint(), frame.size()), QApplication.palette().base())
            for chart in charts:
                painter.resetTransform()
                painter.translate(chart.geometry().topLeft() - frame.topLeft())
                chart.draw_into(painter)

    if vector:
        from PySide6.QtSvg import QSvgGenerator

        generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the first with clipping
        generator.setOutputDevice(buffer)
        generator.setResolution(round(QApplication.primaryScreen().logicalDotsPerInchY()))
        generator.setSize(frame.size())
        generator.setViewBox(QRect(QPoint(), frame.size()))
        generator.setTitle("MET plots")
        generator.setDescription("")
        draw(generator)
    else:
        image = QImage(frame.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        draw(image)
        if not QImageWriter(buffer, b"png").write(image):
            raise MetError("cannot make a PNG picture of the plots; try .svg")
    return bytes(buffer.data().data())


class ChartFiles(QObject):
    """Asks where to export, for every chart in the window that it is a child of."""

    exported = Signal(str)

    def __init__(self, dialogs: Dialogs, jobs: JobRunner, offered: Callable[[str], Path]) -> None:
        """``offered`` gives the path to suggest for the end of a name."""
        super().__init__(dialogs.window)
        self._dialogs, self._jobs, self._offered = dialogs, jobs, offered

    @staticmethod
    def of(part: QObject | None) -> "ChartFiles":
        assert part, "the chart is in no window that can export it"
        return part.findChild(ChartFiles) or ChartFiles.of(part.parent())

    def ask(self, charts: Callable[[], Sequence[Exportable]]) -> None:
        def save(path: Path) -> None:
            try:
                write = prepare_export(charts(), path, overwrite=is_file(path))
            except MetError as error:
                self._jobs.failed.emit(str(error))
            else:
                news = f"Exported the plots to {path}"
                self._jobs.start(write, lambda _: self.exported.emit(news), title=f"Exporting {path.name}")

        others = ("SVG drawings", ".svg"), ("CSV tables", ".csv")
        self._dialogs.ask_to_save("Export the plots", "PNG pictures", self._offered("-plots.png"), save, *others)
