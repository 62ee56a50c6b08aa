"""A sunlit courtyard. Metres, with Z up."""

import numpy as np

from demo.tracer import BALL, BOX, BRICK, COLUMN, LEAVES, MOSAIC, PAVING, PLANKS, STONE, World


def courtyard() -> World:
    rows = [
        (BOX, 0, 0, -1, 12, 12, 1, PAVING, 0.72, 0.66, 0.58),
        (BOX, 0, 8, 2.4, 9, 1, 2.4, BRICK, 0.72, 0.40, 0.30),
        (BOX, -8, 0, 2.9, 1, 9, 2.9, BRICK, 0.86, 0.74, 0.52),
        (BOX, 8, 0, 2.1, 1, 9, 2.1, BRICK, 0.62, 0.62, 0.66),
        (BOX, 0, -8, 2.4, 9, 1, 2.4, BRICK, 0.72, 0.40, 0.30),
        (COLUMN, 0, 0, 0.2, 1.2, 1.2, 0.2, STONE, 0.80, 0.78, 0.72),
        (COLUMN, 0, 0, 0.6, 0.35, 0.35, 0.3, STONE, 0.70, 0.70, 0.70),
        (BALL, 0, 0, 1.4, 0.55, 0.55, 0.55, MOSAIC, 0.20, 0.55, 0.80),
        (BOX, 0, 5.2, 3.1, 5.4, 0.35, 0.2, PLANKS, 0.55, 0.38, 0.24),
        (BOX, 2.3, 1.3, 0.4, 0.4, 0.4, 0.4, PLANKS, 0.78, 0.58, 0.32),
        (BOX, 2.4, 1.4, 1.05, 0.25, 0.25, 0.25, PLANKS, 0.75, 0.25, 0.20),
        (BOX, -2.6, 1.2, 0.25, 0.35, 1.0, 0.25, PLANKS, 0.25, 0.50, 0.50),
        (BALL, 1.3, -1.3, 0.25, 0.25, 0.25, 0.25, MOSAIC, 0.90, 0.60, 0.15),
    ]
    rows += [(COLUMN, x, 5.2, 1.45, 0.22, 0.22, 1.45, STONE, 0.88, 0.85, 0.78) for x in (-5, -2.5, 0, 2.5, 5)]
    for x, y, radius in ((-4.6, 3.2, 0.8), (4.9, 2.8, 0.7), (-5.6, -1.2, 0.6), (-1.4, 3.3, 0.5)):
        rows.append((COLUMN, x, y, 0.3, 0.6 * radius, 0.6 * radius, 0.3, STONE, 0.75, 0.42, 0.28))
        rows.append((BALL, x, y, 0.5 + 0.9 * radius, radius, radius, radius, LEAVES, 0.28, 0.50, 0.20))
    return World.of(np.array(rows, float))
