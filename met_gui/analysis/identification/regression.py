"""Least squares on a log that is cut into blocks of time, for error bars and for checks on unfitted parts.

A log's residuals are neither white nor equally large, so the textbook's error bars are several times too small. These
are the jackknife's: the fit is repeated without each block in turn, and the spread of the results gives the error.
"""

import math

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.identification.filters import Mask
from met_gui.model.geometry import Array

Blocks = NDArray[np.intp]
BLOCKS, FOLDS = 20, 5
_STUDENT = 2.093 / 1.96  # widens the error so that ±2 of it hold 95 %, though it is estimated from 20 blocks
_RIDGE = 1e-10  # keeps an unknown that the log does not show at its starting value


def blocks_of(weight: Array) -> Blocks:
    """Return each sample's block. They are consecutive, and have equal shares of the weight."""
    total = np.cumsum(weight)
    return np.asarray(np.minimum(BLOCKS * total / max(total[-1], 1e-300), BLOCKS - 1), np.intp)


def jackknife_error(estimates: Array) -> Array:
    """Return the standard errors, from the estimates without each block."""
    return np.asarray(_STUDENT * math.sqrt(len(estimates) - 1) * np.std(estimates, axis=0))


class Regression:
    """The normal equations of each block."""

    def __init__(self, unknowns: int) -> None:
        self._matrices, self._sides = np.zeros((BLOCKS, unknowns, unknowns)), np.zeros((BLOCKS, unknowns))

    def add(
        self, unknowns: list[int], terms: Array, measured: Array, blocks: Blocks, instruments: Array | None = None
    ) -> None:
        """Add equations: ``terms``, (unknowns, samples), times those unknowns give ``measured``.

        ``instruments`` are the terms again, without the noise that they share with the measurement.
        """
        edges, left = np.searchsorted(blocks, np.arange(BLOCKS + 1)), terms if instruments is None else instruments
        for block in range(BLOCKS):
            part = slice(edges[block], edges[block + 1])
            self._matrices[block][np.ix_(unknowns, unknowns)] += left[:, part] @ terms[:, part].T
            self._sides[block, unknowns] += left[:, part] @ measured[part]

    def solve(self, free: Mask, start: Array, without: slice = slice(0)) -> Array:
        """Return the unknowns, of which those that are not ``free`` keep their ``start``."""
        used = np.ones(BLOCKS, bool)
        used[without] = False
        matrix, side = self._matrices[used].sum(axis=0), self._sides[used].sum(axis=0)
        scaled, sizes = self._scaled(matrix, free)
        values = start.copy()
        values[free] += np.linalg.solve(scaled, (side - matrix @ start)[free] / sizes) / sizes
        return values

    def replicates(self, free: Mask, start: Array, parts: int = BLOCKS) -> Array:
        """Return the unknowns without each of that many parts of the log in turn."""
        size = BLOCKS // parts
        return np.array([self.solve(free, start, slice(k * size, (k + 1) * size)) for k in range(parts)])

    def distinctness(self, free: Mask) -> Array:
        """Return the share of each free unknown's term that the other terms cannot imitate."""
        shares = np.zeros(len(free))
        inflation = np.diag(np.linalg.inv(self._scaled(self._matrices.sum(axis=0), free)[0]))
        shares[free] = np.where(inflation > 0.0, inflation, np.inf) ** -0.5
        return shares

    def _scaled(self, matrix: Array, free: Mask) -> tuple[Array, Array]:
        sizes = np.sqrt(np.abs(np.einsum("bii->i", self._matrices)[free]))
        sizes[sizes == 0.0] = 1.0
        return matrix[np.ix_(free, free)] / np.outer(sizes, sizes) + _RIDGE * np.eye(len(sizes)), sizes
