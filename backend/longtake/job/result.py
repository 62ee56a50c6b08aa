"""What a job has published, checked before anything is done with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longtake.formats import splats
from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.job.errors import InputError
from longtake.job.folder import CAMERAS, REPORT, Job, points_file, shot_of
from longtake.job.reading import reading, require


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
        points = [Points.read(job.root / points_file(shot)) for shot in shots]
        blocks = [[job.root / name for name in names if shot_of(name) == shot] for shot in shots]
        result = cls(report, track, points, blocks)
        with reading(job.root / REPORT):
            require(shots, sum(map(len, blocks)) == len(names), result.blend in ("linear", "srgb"))
            require(result.training_pinhole.is_possible)
            require(*(0 < cut < len(track.times) for cut in report.get("cuts", ())))
        with reading(job.root / CAMERAS):
            require(track.shot.max() in shots, *(shot in track.shot[track.keyframe] for shot in map(shot_of, names)))
        for name in names:
            splats.check(job.root / name)
        return result

    @property
    def name(self) -> str:
        """Bytes of the file's name that are not UTF-8 are replaced."""
        return Path(self.report["input"]).stem.encode(errors="replace").decode()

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
