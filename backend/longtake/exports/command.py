"""Choosing the export. Each loads only its own libraries: pycolmap and torch must not share a process."""

import signal
from pathlib import Path

from longtake.job.errors import InputError
from longtake.job.events import Listener, Progress
from longtake.job.folder import CAMERAS, Job
from longtake.job.reading import reading, require
from longtake.job.result import Result


def export(
    job: Job,
    path: Path,
    kind: str,
    footage: Path | None,
    blend: str,
    extension: str | None,
    device: str,
    emit: Listener,
) -> None:
    result = Result.read(job, needs_splats=kind in ("splats", "mesh"))
    if kind == "splats":
        from longtake.exports.splat_files import export_splats

        export_splats(result, path, blend, device, emit)
    elif kind == "mesh":
        from longtake.exports.mesh import export_mesh

        export_mesh(result, path, device, emit)
    else:
        from longtake.exports.data_set import export_data_set
        from longtake.exports.plates import export_plates

        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))  # pycolmap has just made it a crash
        _check_lenses(job, result)
        write, usual = (export_data_set, "jpg") if kind == "colmap" else (export_plates, "png")
        write(result, footage or _recorded_input(job), path, extension or usual, emit)
    emit(Progress("export", "Exported", 1.0))


def _check_lenses(job: Job, result: Result) -> None:
    """Only pycolmap knows its models."""
    from longtake.geometry.lenses import camera_of

    with reading(job.root / CAMERAS):
        for lens in result.track.lenses:
            require((camera := camera_of(lens)).verify_params(), camera.mean_focal_length() > 0)


def _recorded_input(job: Job) -> Path:
    try:
        return job.request()[0]
    except InputError:
        raise InputError(f"'{job.root}' does not record its footage; say where it is with --footage.") from None
