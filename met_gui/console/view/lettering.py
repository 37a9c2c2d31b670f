"""Writes a Picture's labels on its frame."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from met_gui.console import theme
from met_gui.scene.camera import Camera
from met_gui.scene.gizmo import is_in_view
from met_gui.scene.picture import Label, Picture

_GAP = 7.0  # [pixels] from a label's point, and from the view's bottom
_PAD = 3  # [pixels] either side of the text
_MOST_SHIFTS = 6


def write_labels(image: QImage, picture: Picture) -> None:
    camera = picture.camera
    taken: list[tuple[QRectF, str]] = []
    with QPainter(image) as painter:
        painter.setFont(theme.text_font(0.9 * picture.text_scale))
        for label in picture.labels:
            box = _box(label, painter.fontMetrics().size(0, label.text) + QSize(2 * _PAD, 0), camera)
            if box is None or any(text == label.text and box.intersects(other) for other, text in taken):
                continue
            shift = -box.height() if box.bottom() + box.height() > camera.height else box.height()
            for _ in range(_MOST_SHIFTS):
                if any(box.intersects(other) for other, _ in taken):
                    box.translate(0, shift)
            taken.append((box, label.text))
            painter.fillRect(box, QColor.fromRgbF(*picture.palette.background, 0.8))
            painter.setPen(QColor.fromRgbF(*(label.colour or picture.palette.marker)))
            painter.drawText(box.adjusted(_PAD, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, label.text)


def _box(label: Label, size: QSize, camera: Camera) -> QRectF | None:
    """Return where a label goes, within the view, or None if its point is out of sight."""
    place, sides = np.asarray(label.place, float), np.array([size.width(), size.height()])
    if not np.isfinite(place).all():
        return None
    if len(place) == 3:
        if not is_in_view(camera, place):
            return None
        place = camera.project(place)
        before = False if label.away_from is None else camera.project(label.away_from) > place
        place = np.where(before, place - _GAP - sides, place + _GAP)
    left, top = np.minimum(place, (camera.width, camera.height - _GAP) - sides).clip(0).tolist()
    return QRectF(left, top, size.width(), size.height())
