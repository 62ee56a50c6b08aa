"""A file of splats for each shot, in the format that its suffix names and for the blend space that is asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from longtake.exports import usd
from longtake.exports.destination import check_file, shot_files
from longtake.exports.meter import announce
from longtake.exports.shots import blocks_with_splats
from longtake.formats import spz
from longtake.formats.harmonics import MAX_DEGREE
from longtake.formats.splats import Splats, count_in, read_chunks, write_chunks
from longtake.job.events import Listener, Notice
from longtake.job.result import Result
from longtake.job.task import Meter

_MISSHAPEN = 0.01  # the share of an SPZ file's splats that is worth a warning


def export_splats(result: Result, path: Path, blend: str, wanted: str, emit: Listener) -> None:
    check_file(path, (".ply", ".spz", *usd.SUFFIXES))
    shots, refit = blocks_with_splats(result, emit), None
    if blend != result.blend:  # or else torch is not worth its seconds of loading
        from longtake.exports.refit import refitted
        from longtake.splats.device import choose_device

        refit = partial(refitted, result, choose_device(wanted, lambda text: emit(Notice(text))))
    counts = {shot: sum(map(count_in, blocks)) for shot, blocks in shots.items()}
    with shot_files(path, shots) as files:
        meter = Meter(announce("Refitting" if refit else "Writing splats", emit), sum(counts.values()))
        for shot, blocks in shots.items():
            chunks = refit(shot, blocks, meter.part(counts[shot])) if refit else _copied(blocks, meter)
            _write(files[shot], path.suffix.lower(), counts[shot], map(Splats.without_broken, chunks), emit)


def _write(file: Path, suffix: str, count: int, chunks: Iterable[Splats], emit: Listener) -> None:
    if suffix == ".ply":
        write_chunks(file, count, chunks)
    elif suffix in usd.SUFFIXES:
        usd.write(file, suffix, chunks)
    elif (misshapen := spz.write(file, chunks)) > _MISSHAPEN * count:
        emit(Notice(f"{misshapen:,} splats are too small or large for SPZ; scale the scene nearer to metres."))


def _copied(blocks: list[Path], meter: Meter) -> Iterator[Splats]:
    """With all their harmonics, since blocks that are joined must be alike."""
    for splats in (chunk for block in blocks for chunk in read_chunks(block)):
        lacking = (MAX_DEGREE + 1) ** 2 - splats.harmonics.shape[1]
        yield replace(splats, harmonics=np.pad(splats.harmonics, ((0, 0), (0, lacking), (0, 0))))
        meter.part(len(splats))(1.0)
