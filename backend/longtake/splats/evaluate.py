"""Judging trained splats: against photos, and by their own structure."""

from math import log10

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.formats.splats import Splats
from longtake.report.history import Score
from longtake.splats.photometric import photometric_loss
from longtake.splats.schedule import LONGEST_POSE_STEPS, coarse_to_fine, decay
from longtake.splats.studio import Draw
from longtake.splats.views import View

_FIT_STEPS = 40

_COLLAPSED_COUNT = 0.5  # of the seeds
_COLLAPSED_SCALE = 1.0  # median seed spacings
_NEEDLE_MEDIAN, _NEEDLE_P99 = 8.0, 100.0


def fit_pose(view: View, draw: Draw, pinhole: Pinhole, unit: float) -> None:
    """Correct a held-out view's pose with the splats frozen, since training has moved the poses around it."""
    view.calibrate_pose(draw, pinhole, unit)
    for progress in np.linspace(0, 1, _FIT_STEPS).tolist():
        reduced = coarse_to_fine(pinhole, progress, until=0.65)
        picture = draw(reduced, view.pose.camera_from_world()).srgb(gain=view.gain)
        photometric_loss(picture, view.target(reduced, picture))[0].backward()
        view.pose.step(decay(LONGEST_POSE_STEPS, progress))


@torch.no_grad()
def score(frame: int, picture: Tensor, photo: Tensor) -> Score:
    picture = picture.clamp(0, 1)
    l1, dssim = photometric_loss(picture, photo)[1].tolist()
    return Score(frame, -10 * log10(max((picture - photo).square().mean().item(), 1e-10)), 1 - dssim, l1)


def structure(splats: Splats) -> dict[str, float]:
    """The statistics that predict how a run has failed, where PSNR may not."""
    _, middle, longest = np.sort(splats.scales, axis=1).T
    median, p99 = np.quantile(longest / middle, [0.5, 0.99]).tolist()
    return {
        "gaussians": len(splats),
        "largest_scale": float(longest.max()),
        "needle_ratio_median": median,
        "needle_ratio_p99": p99,
    }


def collapse_warnings(statistics: dict[str, float], seeds: int, spacing: float) -> list[str]:
    count, median, p99 = (statistics[name] for name in ("gaussians", "needle_ratio_median", "needle_ratio_p99"))
    warnings = []
    if count < _COLLAPSED_COUNT * seeds:
        warnings.append(f"Only {count:,} Gaussians are left of {seeds:,} seeds, so features have been pruned away.")
    if statistics["largest_scale"] < _COLLAPSED_SCALE * spacing:
        warnings.append("The largest Gaussian has collapsed below the seeds' spacing, so renders will be sparse.")
    if median > _NEEDLE_MEDIAN or p99 > _NEEDLE_P99:
        warnings.append(
            f"Gaussians have collapsed into needles (ratio {median:.1f} at the median, {p99:.0f} at p99), "
            "so expect spikes away from the camera's path."
        )
    return warnings
