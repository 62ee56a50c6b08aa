"""The point cloud: points.ply."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from longtake.formats import ply
from longtake.job.reading import reading, require

_POSITION, _COLOR, _CONFIDENCE = ("x", "y", "z"), ("red", "green", "blue"), ("confidence",)


@dataclass(frozen=True)
class Points:
    positions: np.ndarray  # [P, 3]
    colors: np.ndarray  # [P, 3] uint8 sRGB
    confidence: np.ndarray  # [P] 0 to 1

    @classmethod
    def none(cls) -> "Points":
        return cls(np.empty((0, 3)), np.empty((0, 3), np.uint8), np.empty(0))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: np.ndarray) -> "Points":
        return Points(*(column[rows] for column in vars(self).values()))

    def joined(self, *others: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(*(vars(each).values() for each in (self, *others)), strict=True)))

    def write(self, path: Path) -> None:
        groups = (
            (_POSITION, self.positions.astype(np.float32)),
            (_COLOR, self.colors.astype(np.uint8)),
            (_CONFIDENCE, self.confidence.astype(np.float32)[:, None]),
        )
        ply.write(path, len(self), [groups])

    @classmethod
    def read(cls, path: Path) -> "Points":
        vertices = ply.Vertices(path)
        positions, confidence = vertices.columns(_POSITION), vertices.columns(_CONFIDENCE)[:, 0]
        with reading(path):
            require(ply.is_sound(positions), ply.is_sound(confidence))
        return cls(positions, vertices.columns(_COLOR, np.uint8), confidence)
