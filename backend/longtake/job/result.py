"""What a job has published, read whole before anything is done with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.formats.splats import Splats
from longtake.job.errors import InputError
from longtake.job.folder import POINTS, Job


@dataclass(frozen=True)
class Result:
    report: dict[str, Any]
    track: CameraTrack
    points: Points
    splats: list[Splats]  # none until the job has trained

    @classmethod
    def read(cls, job: Job, *, needs_splats: bool = False) -> "Result":
        report, track = job.report(), CameraTrack.read(job.root)
        if needs_splats and not report["splat_files"]:
            raise InputError(f"'{job.root}' has no splats yet; run the job to its end.")
        splats = [Splats.read(job.root / name) for name in report["splat_files"]]
        return cls(report, track, Points.read(job.root / POINTS), splats)

    @property
    def name(self) -> str:
        return Path(self.report["input"]).stem

    @property
    def blend(self) -> str:
        return self.report.get("blend", "linear")

    @property
    def training_pinhole(self) -> Pinhole:
        return self.track.pinhole.resized(*self.report["training_size"])

    @property
    def filter_width(self) -> float:
        """The size of a training pixel in the footage's: splats look right through a filter this wide."""
        return self.track.pinhole.width / self.training_pinhole.width
