"""What is left of each shot after editing."""

from pathlib import Path

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.splats import count_in
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice
from longtake.job.result import Result


def blocks_with_splats(result: Result, emit: Listener) -> dict[int, list[Path]]:
    """Their files, for each shot that has any."""
    shots = {shot: kept for shot, blocks in enumerate(result.splats) if (kept := list(filter(count_in, blocks)))}
    if not shots:
        raise InputError("No splats are left to export.")
    for shot in sorted(set(range(len(result.splats))) - set(shots)):
        emit(Notice(f"Shot {shot + 1} has no splats, so it gets no file."))
    return shots


def keyframe_rows(track: CameraTrack, shot: int) -> np.ndarray:
    return np.flatnonzero(track.keyframe & (track.shot == shot))
