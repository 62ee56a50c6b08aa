"""The functions that shared maths may call. That maths has no branches, so it runs on many lanes at once."""

import math
from typing import Any

Real = Any  # a number, or one in each lane


def sqrt(x: Real) -> Real:
    return math.sqrt(x)


def exp(x: Real) -> Real:
    return math.exp(x)


def log(x: Real) -> Real:
    return math.log(x)


def clamp(x: Real, least: Real, most: Real) -> Real:
    return min(max(x, least), most)


def where(condition: Real, x: Real, y: Real) -> Real:
    return x if condition else y
