"""report.html: one file that needs nothing beside it."""

import base64
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.report import charts
from longtake.report.history import History, picture_paths

# Facts of the report, each with its label and format. Those that a job lacks are left out.
_OVERVIEW = {
    "frames": ("Frames", "{:,}"),
    "keyframes": ("Keyframes", "{:,}"),
    "keyframes_solved": ("Keyframes solved", "{:,}"),
    "frames_solved": ("Frames solved", "{:,}"),
    "shots": ("Shots", "{:,}"),
    "loop_links": ("Links that close loops", "{:,}"),
    "prior_drift": ("Scale drift a window", "{:.1%}"),
    "prior_jitter": ("Prior's jitter", "{:.2f}°"),
    "prior_confidence": ("Prior's confidence", "{:.2f}"),
    "points": ("Points", "{:,}"),
    "seeds": ("Seeds", "{:,}"),
    "steps": ("Steps", "{:,}"),
    "device": ("Trained on", "{}"),
    "peak_vram_gb": ("GPU memory", "{:.1f} GB"),
}
_QUALITY = {
    "holdout_psnr": ("PSNR", "{:.2f} dB"),
    "holdout_ssim": ("SSIM", "{:.3f}"),
    "holdout_l1": ("L1", "{:.4f}"),
}
_STRUCTURE = {
    "gaussians": ("Gaussians", "{:,}"),
    "largest_scale": ("Largest scale", "{:.3g}"),
    "median_spacing": ("Median seed spacing", "{:.3g}"),
    "needle_ratio_median": ("Needle ratio, median", "{:.2f}"),
    "needle_ratio_p99": ("Needle ratio, p99", "{:.2f}"),
}
_CURVES = {
    "l1": "L1",
    "dssim": "D-SSIM",
    "depth": "Inverse depth against the prior",
    "anchor": "Squared drift from the anchors",
    "gaussians": "Gaussians",
}


def page(job: Job, report: dict[str, Any]) -> str:
    title = escape(report["input"])
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: Longtake report</title>
<style>{files(__package__).joinpath("page.css").read_text()}</style>
<h1>{title}</h1>
{"".join(_sections(job, report))}
</html>"""


def _sections(job: Job, report: dict[str, Any]) -> Iterator[str]:
    yield from (f'<p class="warning">{escape(warning)}</p>' for warning in report["warnings"])
    yield _figures(report, _OVERVIEW)
    yield f'<p class="quiet">{escape(" ".join([report.get("engine_reason", ""), *report.get("scale", [])]))}</p>'
    if "train" in report["seconds"]:
        yield from _training(job.folder("train"), report)
    if "refine" in report["seconds"]:
        yield from _camera_path(CameraTrack.read(job.root))
    stages = {stage: (stage, "{:.1f} s") for stage in report["seconds"]}
    yield "<h2>Time</h2>" + _figures(report["seconds"], stages)


def _training(folder: Path, report: dict[str, Any]) -> Iterator[str]:
    """The page goes without what has been lost, which is not worth training again for."""
    try:
        history = History.read(folder)
    except InputError:
        history = History({}, [], [])
        yield '<p class="warning">The curves and pictures of training are missing or damaged.</p>'
    yield from _pictures(folder, history, report)
    yield "<h2>Structure</h2>" + _figures(report, _STRUCTURE)
    yield '<p class="quiet">The needle ratio is a Gaussian\'s longest axis over its second longest.</p>'
    yield '<h2>Training</h2><div class="grid">'
    for name in filter(history.curves.__contains__, _CURVES):
        chart = charts.curve(history.curves["step"], history.curves[name])
        yield f"<figure><figcaption>{_CURVES[name]}</figcaption>{chart}</figure>"
    yield "</div>"


def _figures(values: dict[str, Any], rows: dict[str, tuple[str, str]]) -> str:
    cells = (
        f"<div><dt>{label}</dt><dd>{escape(form.format(values[name]))}</dd></div>"
        for name, (label, form) in rows.items()
        if values.get(name)
    )
    return f"<dl>{''.join(cells)}</dl>"


def _pictures(folder: Path, history: History, report: dict[str, Any]) -> Iterator[str]:
    if "holdout_psnr" in report:
        yield f"<h2>Held-out frames ({len(history.scores)})</h2>" + _figures(report, _QUALITY)
    else:
        yield """<h2>Training frames</h2><p class="quiet">The splats were fitted to these frames, so the scores
            flatter them. Hold frames out to measure quality.</p>"""
    yield '<div class="pairs">'
    for score in history.scores:
        if score.frame in history.shown and all(map(Path.is_file, paths := picture_paths(folder, score.frame))):
            photo, render = (base64.b64encode(path.read_bytes()).decode() for path in paths)
            yield f"""<figure><img alt="Photo" src="data:image/jpeg;base64,{photo}"><img alt="Render"
                src="data:image/jpeg;base64,{render}"><figcaption>Frame {score.frame}, photo and render:
                {score.psnr:.1f} dB, SSIM {score.ssim:.3f}, L1 {score.l1:.3f}</figcaption></figure>"""
    yield "</div>"


def _camera_path(track: CameraTrack) -> Iterator[str]:
    before, after = track.uncorrected[track.keyframe], track.world_from_camera[track.keyframe]
    moved = np.linalg.norm(after[:, :3, 3] - before[:, :3, 3], axis=1)
    cosines = ((before[:, :3, :3] * after[:, :3, :3]).sum((1, 2)) - 1) / 2
    turned = np.degrees(np.arccos(cosines.clip(-1, 1)))
    yield f"""<h2>Camera path</h2><figure>{charts.paths(before[:, :2, 3], after[:, :2, 3])}<figcaption>From above:
        as solved in orange, after correction in blue. Correction moved the median keyframe by
        {np.median(moved):.4f} units and turned it by {np.median(turned):.3f}&deg;.</figcaption></figure>"""
