"""What projection hands to blending: a row for each Gaussian's footprint on the picture.

At an offset (dx, dy) from its centre, a footprint's alpha is exp(LOG_OPACITY - (XX dx^2 + YY dy^2) / 2 - XY dx dy).
Gradients use the same columns, and two more for the unsigned pull on the centre.
"""

from typing import NamedTuple

X, Y, XX, XY, YY, LOG_OPACITY, RED, GREEN, BLUE, DEPTH, PULL_X, PULL_Y = range(12)
COLUMNS, GRADIENT_COLUMNS = 10, 12

BLOCK = 4  # pixels are shaded in squares of this side. A box is [left, right, top, bottom) in such blocks.


class Lens(NamedTuple):
    """A camera's numbers, in a form that Numba takes."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    near: float
    blur: float
    least_x: float
    most_x: float
    least_y: float
    most_y: float
