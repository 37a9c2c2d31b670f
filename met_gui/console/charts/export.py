"""Saving charts as PNG, SVG or CSV."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QBuffer, QObject, QPoint, QRect, Signal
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


class Capture:
    """What some charts showed at one moment, arranged as they were, in each form that it may be saved in."""

    def __init__(self, charts: Sequence[Exportable]) -> None:
        self._columns = _with_shared_axes([columns for chart in charts if (columns := chart.columns())])
        frame = QRect()
        for chart in charts:
            frame |= chart.geometry()
        drawing, self._image = QBuffer(), QImage(frame.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        self._image.setDevicePixelRatio(_PNG_SCALE)
        for device in (self._image, _svg_generator(drawing, frame)):
            with QPainter(device) as painter:
                painter.fillRect(QRect(QPoint(), frame.size()), QApplication.palette().base())
                for chart in charts:
                    painter.resetTransform()
                    painter.translate(chart.geometry().topLeft() - frame.topLeft())
                    chart.draw_into(painter)
        self._svg = bytes(drawing.data().data())

    def write(self, path: Path, progress: Progress = no_progress, *, overwrite: bool = False) -> None:
        """The name's ending chooses the form. It may be called on any thread."""
        suffix = path.suffix.lower()
        if suffix not in (".png", ".svg", ".csv"):
            raise MetError(f"cannot export the plots to {path}; choose a name that ends in .png, .svg or .csv")
        if suffix == ".csv":
            if not self._columns:
                raise MetError("there are no curves to export yet")
            _write_csv(path, overwrite, self._columns, progress)
            return
        content = self._svg if suffix == ".svg" else _png(self._image)
        with atomic_write(path, overwrite=overwrite) as stream:
            stream.write(content)


def _with_shared_axes(charts: list[list[Column]]) -> list[Column]:
    """Each chart begins with its times or frequencies. They are left out where the nearest before them are the same."""
    axes, kept, latest = {columns[0][0] for columns in charts}, list[Column](), ("", b"")
    for name, unit, values in (column for columns in charts for column in columns):
        if name in axes or name.endswith(": Time"):
            before, latest = latest, (name, values.tobytes())
            if before == latest:
                continue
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


def _svg_generator(buffer: QBuffer, frame: QRect) -> QPaintDevice:
    from PySide6.QtSvg import QSvgGenerator

    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the first with clipping
    generator.setOutputDevice(buffer)
    generator.setResolution(round(QApplication.primaryScreen().logicalDotsPerInchY()))
    generator.setSize(frame.size())
    generator.setViewBox(QRect(QPoint(), frame.size()))
    generator.setTitle("MET plots")
    generator.setDescription("")
    return generator


def _png(image: QImage) -> bytes:
    buffer = QBuffer()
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

    def ask(self, charts: Sequence[Exportable]) -> None:
        capture = Capture(charts)  # now, or what the user saw would scroll away while a name is typed

        def save(path: Path) -> None:
            write, news = partial(capture.write, path, overwrite=is_file(path)), f"Exported the plots to {path}"
            self._jobs.start(write, lambda _: self.exported.emit(news), title=f"Exporting {path.name}")

        others = ("SVG drawings", ".svg"), ("CSV tables", ".csv")
        self._dialogs.ask_to_save("Export the plots", "PNG pictures", self._offered("-plots.png"), save, *others)
