"""Any loss on two classes with finitely many actions.

The mean loss of an action is a line in η. The best action follows the lowest of these lines, so a plug-in
rule compares η̂ with the points where two of them cross.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel, read_only
from fastrates.problems.base import REAL, TIE, Cut, Problem
from fastrates.problems.tables import ManyClasses, TableLoss


@dataclass(frozen=True, kw_only=True)
class TwoClassLoss(TableLoss):
    def table_for(self, classes: int) -> Any:
        """The table of the same loss on more classes, if it has one."""
        raise ValueError(f"this loss is for two classes, and the family has {classes}; give a matrix")

    def with_classes(self, count: int) -> Problem:
        if count == REAL:
            raise ValueError("the family has a method sample_y, so its responses are real; add loss: squared")
        is_own = count == len(self.losses[0]) == 2
        table = np.array(self.losses if is_own else self.table_for(count), float)
        if (table == table.min(axis=0)).all(axis=1).any():
            raise ValueError("under this loss one action is best whatever η is, so there is nothing to learn")
        return self if is_own else ManyClasses(losses=tuple(map(tuple, table.tolist())), rejects=self.rejects)

    def _lean(self, seed: int) -> float:
        """What is added to an estimate, so that a tie goes either way with equal chances."""
        return (-1) ** seed * 2 * TIE

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        """Each action's mean loss at g = 0, and its slope in g."""
        in_0, in_1 = np.array(self.losses, float).T
        return (in_0 + in_1) / 2, in_1 - in_0

    @cached_property
    def _envelope(self) -> tuple[Any, Floats]:
        """The best actions as η goes from 0 to 1, and the g at which each hands over to the next."""
        levels, slopes = self._lines
        actions, changes = [np.lexsort((slopes, levels - slopes / 2))[0]], []
        while len(steeper := np.flatnonzero(slopes < slopes[actions[-1]])):
            crossings = (levels[steeper] - levels[actions[-1]]) / (slopes[actions[-1]] - slopes[steeper])
            first = np.lexsort((slopes[steeper], crossings.round(12)))[0]
            if crossings[first] >= 0.5:
                break
            actions.append(steeper[first])
            changes.append(crossings[first])
        return np.take(self.actions, actions), np.array(changes)

    def decide(self, estimate: Floats, seed: int = 0) -> Any:
        actions, changes = self._envelope
        return actions.take((changes + 0.5 - self._lean(seed)).searchsorted(estimate, "right"))

    def regret(self, g: Floats, actions: Any) -> Floats:
        return _regrets(g, np.asarray(actions, np.int64), *self._lines)

    def least_loss(self, g: Floats) -> Floats:
        return np.min([level + slope * g for level, slope in zip(*self._lines, strict=True)], axis=0)

    def margin(self, g: Floats) -> Floats:
        """tanh of half the distance in log odds from the nearest threshold. At 1/2 that is 2g."""
        return _margins(g, self._envelope[1])

    def cuts(self, g: Floats, seed: int = 0) -> list[Cut]:
        actions, changes = self._envelope
        slopes, reached = self._lines[1][actions].tolist(), changes.searchsorted(g)
        return [
            # Only a threshold next to η decides whether there is a mistake at all.
            Cut(
                0.5 + change - self._lean(seed),
                g > change,
                np.array(
                    [
                        (slopes[j] - slopes[j + 1]) * abs(g - change),
                        (abs(reached - j - 0.5) < 1) & (g != change),
                    ]
                ),
            )
            for j, change in enumerate(changes.tolist())
        ]


@kernel(f"f8[::1]({read_only(1, 'A')}, {read_only(1, 'A', 'i8')}, f8[::1], f8[::1])", boundscheck=True)
def _regrets(g: Floats, actions: Any, levels: Floats, slopes: Floats) -> Floats:
    """The lines are subtracted before they are evaluated, so that a small regret keeps its digits."""
    regrets = np.zeros(len(g))
    for other in range(len(levels)):
        for i, action in enumerate(actions):
            saving = levels[action] - levels[other] + (slopes[action] - slopes[other]) * g[i]
            regrets[i] = max(regrets[i], saving)
    return regrets


@kernel(f"f8[::1]({read_only(1, 'A')}, f8[::1])")
def _margins(g: Floats, changes: Floats) -> Floats:
    margins = np.full(len(g), np.inf)
    for change in changes:
        for i in range(len(g)):
            margin = (g[i] - change) / (0.5 - 2 * change * g[i])
            margins[i] = margins[i] if abs(margins[i]) < abs(margin) else margin
    return margins
