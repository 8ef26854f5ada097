"""A value that several clients change at once, some of them without learning the outcome."""

import contextlib
import itertools
import math
from dataclasses import dataclass

now = itertools.count().__next__  # it only orders events


@dataclass
class Change:
    values: set
    began: int
    ended: float = math.inf
    is_acknowledged: bool = False


class Register:
    def __init__(self, values):
        self.changes = [Change(set(values), -2, -1, is_acknowledged=True)]
        self.lingers = False  # whether a change with no answer may still happen later

    @contextlib.contextmanager
    def changing(self, *values):
        """To one of these. Until it is acknowledged, the values before it stay possible."""
        self.changes.append(change := Change(set(values), now()))
        yield change
        change.ended = math.inf if self.lingers and not change.is_acknowledged else now()

    def during(self, began, ended):
        """All that it may have held at some moment of that time."""
        changes = [each for each in self.changes if each.began <= ended]
        latest = max(each.began for each in changes if each.is_acknowledged and each.ended < began)
        return {value for each in changes if each.ended > latest for value in each.values}

    def since(self, began):
        return self.during(began, now())
