"""Judging trained splats: against photos, and by their own structure."""

from math import log10

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.job.recipe import POSE_FIT
from longtake.report.history import Score
from longtake.splats.gaussians import Gaussians
from longtake.splats.photometric import photometric_loss
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Studio
from longtake.splats.trainer import Trainer
from longtake.splats.views import View

_COLLAPSED_COUNT = 0.5  # of the seeds
_COLLAPSED_SCALE = 1.0  # median seed spacings
_NEEDLE_MEDIAN, _NEEDLE_P99 = 8.0, 100.0


def fit_poses(
    gaussians: Gaussians, views: list[View], studio: Studio, pinhole: Pinhole, is_rough: bool = False
) -> CorrectedPoses:
    """Correct held-out views' poses with the splats frozen, since training has moved the poses around them."""
    poses, count = CorrectedPoses(np.array([view.world_from_camera for view in views])), len(gaussians)
    recipe = POSE_FIT.for_rough_poses() if is_rough else POSE_FIT
    schedule = Schedule(recipe, pinhole, recipe.steps.at(len(views)), count, count, spacing=0.0)
    Trainer(Population.of(gaussians, np.zeros(count, bool), np.zeros(count)), views, poses, studio, schedule).run(
        lambda done: None
    )
    return poses


@torch.no_grad()
def score(frame: int, picture: Tensor, photo: Tensor) -> Score:
    picture = picture.clamp(0, 1)
    l1, dssim = photometric_loss(picture, photo)[1].tolist()
    return Score(frame, -10 * log10(max((picture - photo).square().mean().item(), 1e-10)), 1 - dssim, l1)


def structure(log_scales: np.ndarray) -> dict[str, float]:
    """The statistics that predict how a run has failed, where PSNR may not."""
    if not len(log_scales):
        return {"gaussians": 0}
    _, middle, longest = np.exp(np.sort(log_scales, axis=1).T)
    median, p99 = np.quantile(longest / middle, [0.5, 0.99]).tolist()
    return {
        "gaussians": len(log_scales),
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
