"""Writes a Picture's labels on its frame."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from met_gui.console import theme
from met_gui.scene.picture import Picture

_GAP = 7.0  # [pixels] from a label's point
_MOST_SHIFTS = 6


def write_labels(image: QImage, picture: Picture) -> None:
    camera = picture.camera
    taken: list[QRectF] = []
    with QPainter(image) as painter:
        painter.setFont(theme.text_font(0.9))
        for label in picture.labels:
            place = np.asarray(label.place, dtype=np.float64)
            if not np.isfinite(place).all():
                continue
            if len(place) == 3:
                if (place - camera.eye) @ camera.axes[2] >= 0:
                    continue
                place = camera.project(place) + _GAP
                if not (0 <= place[0] <= camera.width + _GAP and 0 <= place[1] <= camera.height + _GAP):
                    continue
            box = QRectF(QPointF(*place), painter.fontMetrics().size(0, label.text).toSizeF()).adjusted(0, 0, 6, 0)
            box.moveTo(min(box.left(), camera.width - box.width()), min(box.top(), camera.height - box.height()))
            for _ in range(_MOST_SHIFTS):
                if any(box.intersects(other) for other in taken):
                    box.translate(0, box.height())
            taken.append(box)
            painter.fillRect(box, QColor.fromRgbF(*picture.palette.background, 0.65))
            painter.setPen(QColor.fromRgbF(*(label.colour or picture.palette.marker)))
            painter.drawText(box.adjusted(3, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, label.text)
