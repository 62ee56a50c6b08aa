"""Where a Gaussian stands on a view's horizon: the grid of depths beyond which that view sees nothing."""

from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.numbers import Real, clamp

CELLS = 16  # along each side of the picture
_REACH = 4.0  # standard deviations, with some to spare for perspective


def cell_of(slope_x: Real, slope_y: Real, angle: Real, lens: Lens) -> tuple:
    """Its column and row, to be rounded down; and whether a standard deviation of `angle` keeps it within a cell."""
    across, down = CELLS * lens.fx / lens.width, CELLS * lens.fy / lens.height
    column = clamp(across * (slope_x + lens.cx / lens.fx), 0.0, CELLS - 1.0)
    row = clamp(down * (slope_y + lens.cy / lens.fy), 0.0, CELLS - 1.0)
    return column, row, (_REACH * angle * across < 1) & (_REACH * angle * down < 1)
