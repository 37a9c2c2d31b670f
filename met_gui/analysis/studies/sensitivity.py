"""Which parameters matter most: first-order Sobol' indices, estimated from the cases that a study has.

The index of a parameter X is Var E[Y | X] / Var Y, the share of a result's variance that X explains by itself. It is
Pearson's correlation ratio, found by an analysis of variance with the cases grouped by X. Unlike a correlation
coefficient, it also sees a parameter that does harm at both ends of its range, as a gain does.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from met_gui.model.geometry import Array

FEWEST_DRAWS = 30
_RISK = 0.05  # of naming a parameter that has no effect, over all of them
_NORMAL_95 = 1.96
_ROUNDING = 1e-9  # of the values; a spread under this is no effect


@dataclass(frozen=True, slots=True)
class Effect:
    """The effect of one parameter on one result."""

    parameter: int  # its place in the study
    index: float  # 0 to 1
    low: float  # the 95 % confidence interval; a grid has none, and all three are the same
    high: float
    clear: bool  # it can be told from no effect
    trend: int  # 1 if the result rises with it, −1 if it falls, and 0 if neither holds throughout


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """The effects, greatest first, or why there are none."""

    effects: tuple[Effect, ...] = ()
    why_none: str = ""
    of_ranks: bool = False  # the results' ranks stood in for them, since some were infinite or far out
    estimated: bool = False  # from draws

    @property
    def leaders(self) -> list[Effect]:
        """The clear effects that cannot be told from the greatest."""
        clear = [each for each in self.effects if each.clear]
        return [each for each in clear if each.high >= clear[0].low - _ROUNDING]


def _groups(values: Array, most: int) -> NDArray[np.intp]:
    """Return the group of each case: its level if there are few, or else one of ``most`` with equally many cases."""
    levels, groups = np.unique(values, return_inverse=True)
    if len(levels) > most:
        edges = np.quantile(values, np.arange(1, most) / most)
        groups = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    return groups


def _has_outliers(results: Array, share: float) -> bool:
    """Whether that share of the cases, such as the unstable ones, would be most of what a variance sees."""
    if not (np.abs(results) < 1e100).all():
        return True
    squares = np.sort(np.square(results - results.mean()))
    return len(results) >= FEWEST_DRAWS and squares[-math.ceil(share * len(results)) :].sum() > 0.5 * squares.sum()


@dataclass(frozen=True, eq=False)
class _Anova:
    """An analysis of variance, with a mean for each group of cases and a slope along the parameter within it."""

    share: float  # η², of the sum of squares that those explain
    adjusted: float  # Kelley's ε², without the share that they would explain by chance
    error: float  # its standard error, by the jackknife
    chance: float  # the F test's p-value
    trend: int
    terms: int  # that were fitted
    residuals: Array

    @classmethod
    def of(cls, values: Array, groups: NDArray[np.intp], results: Array) -> "_Anova":
        from scipy import stats

        count, sizes = len(results), np.bincount(groups)
        means, offsets = np.bincount(groups, results) / sizes, values - (np.bincount(groups, values) / sizes)[groups]
        offsets = offsets / (np.ptp(values) or 1.0)
        spreads = np.bincount(groups, np.square(offsets))
        sloped = (spreads > _ROUNDING**2) & (sizes > 3)
        weights = offsets * (sloped / np.maximum(spreads, _ROUNDING**2))[groups]
        residuals = results - means[groups] - offsets * np.bincount(groups, weights * results)[groups]
        terms, about_mean = len(sizes) + int(sloped.sum()), np.square(results - results.mean())
        total, within, freedom = float(about_mean.sum()), float(np.square(residuals).sum()), count - terms
        if total - within <= _ROUNDING * total or total <= _ROUNDING**2 or len(sizes) < 2:
            return cls(0.0, 0.0, 0.0, 1.0, 0, terms, residuals)
        # The direction is given only if nearly all of the movement of the groups' means goes one way.
        steps = np.diff(means)
        trend = int(np.sign(steps.sum())) * bool(abs(steps.sum()) >= 0.6 * np.abs(steps).sum())
        share = 1.0 - within / total
        if freedom < 2:
            return cls(share, share, 0.0, 1.0, trend, terms, residuals)
        leverage = 1.0 / sizes[groups] + weights * offsets
        within_without = (within - np.square(residuals) / np.maximum(1.0 - leverage, 1e-9)) / (freedom - 1)
        total_without = np.maximum(total - about_mean * count / (count - 1), 1e-12 * total) / (count - 2)
        error = math.sqrt((count - 1) * np.var(within_without / total_without))
        ratio = (total - within) / (terms - 1) / max(within / freedom, 1e-300)
        chance = float(stats.f.sf(ratio, terms - 1, freedom))
        return cls(share, 1.0 - (within / freedom) / (total / (count - 1)), error, chance, trend, terms, residuals)


def _on_a_grid(cases: Array, results: Array) -> list[Effect]:
    found = (_Anova.of(values, _groups(values, len(values)), results) for values in cases.T)
    return [Effect(k, a.share, a.share, a.share, a.share > 0.0, a.trend) for k, a in enumerate(found)]


def _from_draws(cases: Array, results: Array) -> list[Effect]:
    """Each clear effect is taken out before the next is sought, or its scatter would drown the lesser ones."""
    count = len(results)
    waiting = {k: _groups(values, round(1.2 * count ** (1 / 3))) for k, values in enumerate(cases.T)}
    effects: list[Effect] = []
    left, left_error = 1.0, 0.0  # the share of the variance that is still unexplained
    kept = 1.0  # of any other effect; each term that is fitted takes a case's worth of it along by chance

    def effect(parameter: int, found: _Anova, clear: bool) -> Effect:
        index, error = left * found.adjusted / kept, math.hypot(left * found.error, left_error * found.adjusted) / kept
        low, index, high = (min(max(index + k * _NORMAL_95 * error, 0.0), 1.0) for k in (-1, 0, 1))
        return Effect(parameter, index, low, high, clear, found.trend * clear)

    while waiting:
        found = {k: _Anova.of(cases[:, k], groups, results) for k, groups in waiting.items()}
        first = max(found, key=lambda k: found[k].adjusted)
        best = found[first]
        if best.chance >= _RISK / cases.shape[1] or effect(first, best, True).low <= 0.0:
            return effects + [effect(k, each, False) for k, each in found.items()]
        effects.append(effect(first, best, True))
        unexplained = 1.0 - best.adjusted
        left, left_error = left * unexplained, math.hypot(left * best.error, left_error * unexplained)
        results, kept = best.residuals, kept * (1.0 - (best.terms - 1) / count)
        del waiting[first]
    return effects


def first_order_indices(cases: Array, results: Array, *, drawn: bool) -> Sensitivity:
    """``cases`` is (cases, parameters). They are independent draws, or else a grid, whose indices are exact for it."""
    from scipy.stats import rankdata

    count = len(results)
    if count < (FEWEST_DRAWS if drawn else 2):
        needed = f"at least {FEWEST_DRAWS} draws" if drawn else "at least 2"
        return Sensitivity(why_none=f"too few cases to tell: {count} with a value, and it takes {needed}")
    least, greatest = float(results.min()), float(results.max())
    if least == greatest or greatest - least <= _ROUNDING * min(abs(least), abs(greatest)):
        return Sensitivity(why_none="every case gave the same value")
    find, of_ranks = _from_draws if drawn else _on_a_grid, _has_outliers(results, 0.01)
    if not of_ranks:
        effects = find(cases, (results - least) / (greatest - least))
        # A long tail leaves every share too uncertain to name.
        of_ranks = drawn and not any(each.clear for each in effects) and _has_outliers(results, 0.05)
    if of_ranks:
        effects = find(cases, np.asarray(rankdata(results)))
    return Sensitivity(tuple(sorted(effects, key=lambda each: -each.index)), "", of_ranks, drawn)
