"""Estimating a frequency response, and its coherence, from the spectra of whole records."""

import numpy as np

from met_gui.analysis.linear.controller import Complex
from met_gui.errors import MetError
from met_gui.model.geometry import Array

TRUSTED_COHERENCE = 0.9
_BAND_SHARE, _FEWEST_LINES = 0.03, 5  # a point is the mean over this much of its frequency, and this many FFT lines


def estimate_response(
    lines: Array, excitation: Complex, cause: Complex, effect: Complex
) -> tuple[Array, Complex, Array]:
    """Return frequencies, effect/cause (NaN where nothing moved) and the coherence, from spectra at ``lines`` [Hz].

    Only the parts of both that follow the ``excitation`` count, so noise that goes round a closed loop is no bias.
    """
    edges = [0]
    while (end := edges[-1]) < len(lines):
        edges.append(max(end + _FEWEST_LINES, int(np.searchsorted(lines, (1.0 + _BAND_SHARE) * lines[end]))))
    edges = [edge for edge in edges if edge <= len(lines)]
    if len(edges) < 4:
        raise MetError(
            "the sweep is too short, too narrow or too weak to measure anything; lengthen, widen or strengthen it"
        )

    def in_bands(values: Complex | Array) -> Complex:
        return np.asarray(np.add.reduceat(values[: edges[-1]], edges[:-1]), np.complex128)

    power = in_bands(np.abs(excitation) ** 2).real + 1e-300
    frequency = in_bands(lines * (np.abs(excitation) ** 2 + 1e-300 / _FEWEST_LINES)).real / power
    below, above = (in_bands(signal * excitation.conj()) for signal in (cause, effect))
    shares = [
        np.abs(cross) ** 2 / (power * in_bands(np.abs(signal) ** 2).real + 1e-300)
        for cross, signal in ((below, cause), (above, effect))
    ]
    moved = np.minimum(np.abs(above), np.abs(below)) > 1e-9 * power
    response = np.where(moved, above / np.where(moved, below, 1.0), np.nan)
    return frequency, response, moved * np.minimum(*shares).clip(0.0, 1.0)
