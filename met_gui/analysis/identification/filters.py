"""Zero-phase filters, derivatives and weights for evenly sampled signals. Time runs along the last axis."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from met_gui.model.geometry import Array

Mask = NDArray[np.bool_]
REACH = 2.0  # how far the low-pass filter looks each way, in periods of its corner
_KAISER = 7.0  # flat to 0.45 of the corner, and 70 dB down from 1.55 of it
_SEGMENT = 2**13  # of a spectrum


def lowpass(signals: Array, corner: float, step: float) -> Array:
    """Filter with a windowed sinc, whose reach is finite, so that a gap spoils only its neighbourhood."""
    half, count = math.ceil(REACH / (corner * step)), signals.shape[-1]
    taps = np.sinc(2.0 * corner * step * np.arange(-half, half + 1)) * np.kaiser(2 * half + 1, _KAISER)
    size = fft.next_fast_len(min(count, max(16 * half, 2**12)) + 2 * half, real=True)
    kept = size - 2 * half  # by overlap-save, so the time grows in proportion to the length
    ends = [(0, 0)] * (signals.ndim - 1) + [(half, half + -count % kept)]
    pieces = np.lib.stride_tricks.sliding_window_view(np.pad(signals, ends, "edge"), size, -1)[..., ::kept, :]
    filtered = fft.irfft(fft.rfft(pieces) * fft.rfft(taps / taps.sum(), size), size)[..., 2 * half :]
    return np.asarray(filtered.reshape(*signals.shape[:-1], -1)[..., :count])


def derivative(signals: Array, step: float, order: int = 1) -> Array:
    """Return the first or second derivative, by central differences of the sixth order."""
    weights = [-1, 9, -45, 0, 45, -9, 1] if order == 1 else [2, -27, 270, -490, 270, -27, 2]
    scale = 60.0 * step if order == 1 else 180.0 * step**2
    return np.asarray(ndimage.correlate1d(signals, np.array(weights, float), mode="nearest") / scale)


def shifted(signals: Array, samples: float) -> Array:
    """Return smooth signals as they are that many samples later, by Lagrange's interpolation on six points."""
    whole, nodes = math.floor(samples), range(-2, 4)
    weights = [math.prod((samples - whole - m) / (k - m) for m in nodes if m != k) for k in nodes]
    between = ndimage.correlate1d(signals, np.array([0.0, *weights]), mode="nearest")
    return np.asarray(np.take(between, np.arange(signals.shape[-1]) + whole, -1, mode="clip"))


def bridged(signals: Array) -> Array:
    """Return (signals, samples) with straight lines across the gaps. A signal with no sample at all becomes zero."""
    filled = signals.copy()
    for row in filled:
        if (missing := ~np.isfinite(row)).any():
            known = np.flatnonzero(~missing)
            row[missing] = np.interp(np.flatnonzero(missing), known, row[known]) if known.size else 0.0
    return filled


def long_gaps(signal: Array, longest_bridged: int) -> Mask:
    """Return where a signal is missing for more than that many samples, and its two ends."""
    missing = ~np.isfinite(signal)
    if missing.any():
        labels = ndimage.label(missing)[0]
        sizes = np.bincount(labels)
        sizes[labels[[0, -1]]] = len(signal)
        missing &= sizes[labels] > longest_bridged
    missing[[0, -1]] = True
    return missing


def distance_from(marked: Mask) -> Array:
    """Return each sample's distance from the nearest that is marked."""
    places = np.arange(len(marked), dtype=float)
    before = np.maximum.accumulate(np.where(marked, places, -np.inf))
    after = np.minimum.accumulate(np.where(marked, places, np.inf)[::-1])[::-1]
    return np.asarray(np.minimum(places - before, after - places))


def fade(share: Array) -> Array:
    """Rise smoothly from 0 to 1 as the share does."""
    share = np.clip(share, 0.0, 1.0)
    return np.asarray(share**3 * (10.0 - 15.0 * share + 6.0 * share**2))


def rms(values: Array) -> float:
    return math.sqrt(float(np.mean(np.square(values)))) if values.size else 0.0


def rate_spectrum(position: Array, step: float) -> tuple[Array, Array]:
    """Return frequencies, and the variance of the rate in the bin of each."""
    rate = np.diff(position) / step
    rate = bridged(rate[None])[0]
    rate -= rate.mean()
    size = min(len(rate), max(_SEGMENT, fft.next_fast_len(round(20.0 / step), real=True)))
    window = np.hanning(size + 2)[1:-1]
    pieces = np.lib.stride_tricks.sliding_window_view(np.pad(rate, size // 2), size)[:: max(size // 3, 1)]
    power = np.sum(np.abs(fft.rfft(pieces * window)) ** 2, axis=0)
    return fft.rfftfreq(size, step)[1:], power[1:] * np.var(rate) / max(power[1:].sum(), 1e-300)
