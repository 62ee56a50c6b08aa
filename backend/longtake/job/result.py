"""What a job has published, checked before anything is done with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.formats.splats import read_chunks
from longtake.job.errors import InputError
from longtake.job.folder import Job, points_file, shot_of


@dataclass(frozen=True)
class Result:
    report: dict[str, Any]
    track: CameraTrack
    points: list[Points]  # for each shot
    splats: list[list[Path]]  # the files of each shot's blocks, of which there are none until the job has trained

    @classmethod
    def read(cls, job: Job, *, needs_splats: bool = False) -> "Result":
        report, track = job.report(), CameraTrack.read(job.root)
        if needs_splats and not report["splat_files"]:
            raise InputError(f"'{job.root}' has no splats yet; run the job to its end.")
        names, shots = report["splat_files"], range(report["shots"])
        for name in names:
            next(read_chunks(job.root / name, 1))
        splats = [[job.root / name for name in names if shot_of(name) == shot] for shot in shots]
        points = [Points.read(job.root / points_file(shot)) for shot in shots]
        return cls(report, track, points, splats)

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
