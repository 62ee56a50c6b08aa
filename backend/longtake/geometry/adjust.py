"""Bundle adjustment, the same for every engine's result. It moves the cameras on the longest tracks alone."""

from dataclasses import dataclass, replace

import numpy as np
import pycolmap

from longtake.formats.cameras import Lens
from longtake.geometry.colmap import poses_of, reconstruction_of
from longtake.geometry.fragments import fragments_of, joined
from longtake.geometry.lenses import lens_of
from longtake.geometry.result import Geometry, Tracks, Views
from longtake.geometry.structure import assemble, directions, misses, rays_to, spread, triangulate

_CENTRED = 0.03  # long sides from the middle of the picture, within which real lenses have their centre
_LOSS_SCALE = 2.5  # typical misses, beyond which a sighting counts for less
_LONG = 100  # views; a path with fewer can afford more tracks for each
_EVENINGS, _EVEN = 6, 0.004  # rounds at most, each of which halves the drift of scale; and the shift at which to stop
_STEADYING = np.radians(0.5)  # the spread of rays below which a point would slow the solver


@dataclass(frozen=True)
class Effort:
    tracks: int  # for each view
    loss: pycolmap.LossFunctionType
    tolerance: float  # the relative fall in cost at which to stop
    outlier: float  # pixels
    least_angle: float  # degrees between a point's rays
    moves_centre: bool
    evens_scale: bool = False


# Brings in a start that is many pixels out: its loss never gives up on a sighting.
ROUGH = Effort(40, pycolmap.LossFunctionType.SOFT_L1, 1e-3, 6.0, 0.0, moves_centre=False)
FINE = Effort(100, pycolmap.LossFunctionType.CAUCHY, 1e-4, 3.0, 0.5, moves_centre=True, evens_scale=True)


def bundle_adjust(geometry: Geometry, pixel: float, effort: Effort) -> Geometry:
    """Refine the poses and the lenses, place every point again, and drop what still disagrees.

    `pixel` is the size of the pixels in which the tracks were found, in the source's.
    """
    return with_points(*_cameras(geometry, pixel, effort), geometry.tracks, geometry.points.colors, pixel, effort)


def adjust_path(start: Geometry, pixel: float, effort: Effort) -> Geometry:
    """Also keeps each shot in one piece, and marks the views that points do not fix."""
    adjusted = bundle_adjust(start, pixel, effort)
    fragments, before, poses = fragments_of(adjusted), start.views, adjusted.views.world_from_camera.copy()
    for shot in np.unique(before.shot[fragments >= 0]):
        rows = before.shot == shot
        poses[rows], _ = joined(before.world_from_camera[rows], poses[rows], np.ones(rows.sum()), fragments[rows])
    views = replace(adjusted.views, world_from_camera=poses, solved=fragments >= 0)
    if np.array_equal(poses, adjusted.views.world_from_camera) and views.solved.all():
        return replace(adjusted, views=views)
    tracks, points = adjusted.tracks.where(views.solved[adjusted.tracks.view])
    return with_points(adjusted.lenses, views, tracks, adjusted.points.colors[points], pixel, effort)


def adjust_finely(start: Geometry, pixel: float) -> Geometry:
    """A short arc hardly fixes the lens's centre, so one far from the middle must earn its place."""
    free = adjust_path(start, pixel, FINE)
    lens = free.lenses[0]
    if np.hypot(lens.params[1] - lens.width / 2, lens.params[2] - lens.height / 2) < _CENTRED * max(
        lens.width, lens.height
    ):
        return free
    centred = adjust_path(start, pixel, replace(FINE, moves_centre=False))
    return free if len(free.points) and typical_miss(free) < 0.9 * typical_miss(centred) else centred


def with_points(
    lenses: list[Lens], views: Views, tracks: Tracks, colors: np.ndarray, pixel: float, effort: Effort
) -> Geometry:
    """The points that these cameras can agree on."""
    angle, positions, is_kept = pixel / lenses[0].params[0], np.zeros(colors.shape), np.zeros(len(tracks.view), bool)

    def place(rows: np.ndarray, points: np.ndarray, piece: Tracks) -> None:
        rays = np.nan_to_num(directions(lenses, views, piece))
        positions[points] = triangulate(views.world_from_camera[piece.view, :3, 3], rays, piece.point, angle)
        agrees = np.linalg.norm(rays_to(positions[points], views, piece) - rays, axis=1) < effort.outlier * angle
        is_kept[rows] = agrees & (2 * spread(piece.point, rays) >= np.radians(effort.least_angle))[piece.point]

    tracks.in_pieces(place)
    tracks, points = tracks.where(is_kept)
    return assemble(lenses, views, positions[points], colors[points], tracks)


def typical_miss(geometry: Geometry) -> float:
    """Radians."""
    return float(np.median(misses(geometry.lenses, geometry.views, geometry.points.positions, geometry.tracks)))


def _cameras(geometry: Geometry, pixel: float, effort: Effort) -> tuple[list[Lens], Views]:
    lenses, views, positions = geometry.lenses, geometry.views, geometry.points.positions
    per_view = effort.tracks * np.clip(_LONG / len(views), 1, 4)
    spreads = spread(geometry.tracks.point, rays_to(positions, views, geometry.tracks))
    tracks, steady = geometry.tracks.where(spreads[geometry.tracks.point] >= _STEADYING)
    tracks, longest = tracks.where(tracks.longest(per_view, max(lenses[0].width, lenses[0].height)))
    model = reconstruction_of(lenses, views, positions[steady[longest]], tracks)
    noise = np.median(misses(lenses, views, positions[steady[longest]], tracks)) * lenses[0].params[0]
    scale = min(_LOSS_SCALE * noise, pixel) if len(tracks.view) else pixel
    pycolmap.ObservationManager(model).filter_observations_with_negative_depth()
    free = {"refine_principal_point": effort.moves_centre, "refine_extra_params": len(lenses) == 1}
    for _ in range(_EVENINGS * effort.evens_scale):
        if _even_scale(model, effort, scale) < _EVEN:
            break
        _solve(model, effort, scale, 2, (1e7, 1e9), **free)  # the turns and the lens had bent to suit the drift
    _solve(model, effort, scale, 20, (1e7 if effort.evens_scale else 1e4, 1e9), **free)
    adjusted = [lens_of(model.camera(camera_id)) for camera_id in range(1, len(lenses) + 1)]
    return adjusted, replace(views, world_from_camera=poses_of(model, range(1, len(views) + 1)))


def _even_scale(model: pycolmap.Reconstruction, effort: Effort, scale: float) -> float:
    """Returns the furthest that a camera has moved along the path, as a share of it.

    The scale drifts along a walk at almost no cost, so that any damping hides it. With only positions free the problem
    is nearly linear, and needs hardly any.
    """

    def progress() -> np.ndarray:
        centres = poses_of(model, range(1, model.num_images() + 1))[:, :3, 3]
        walked = np.linalg.norm(np.diff(centres, axis=0), axis=1).cumsum()
        return walked / (walked.max(initial=0) + 1e-30)

    before, boldness = progress(), 10.0 * model.num_images() ** 3
    fixed = {"refine_focal_length": False, "refine_extra_params": False, "constant_rig_from_world_rotation": True}
    _solve(model, effort, scale, 2, (boldness, boldness), **fixed)
    return float(np.abs(progress() - before).max(initial=0))


def _solve(
    model: pycolmap.Reconstruction, effort: Effort, scale: float, steps: int, radii: tuple[float, float], **free: bool
) -> None:
    """`radii` are the trust region's first and greatest, which are the inverse of the damping.

    Only that holds the world in place. Pinning two cameras, one of them misplaced, would bend it.
    """
    options, config = pycolmap.BundleAdjustmentOptions(print_summary=False, **free), pycolmap.BundleAdjustmentConfig()
    ceres, solver = options.ceres, options.ceres.solver_options
    ceres.loss_function_type, ceres.loss_function_scale = effort.loss, scale
    ceres.min_num_residuals_for_cpu_multi_threading = 20_000
    ceres.max_num_images_direct_sparse_cpu_solver = 10**6  # a walk's system is a band, and solves in linear time
    solver.max_num_iterations, solver.function_tolerance = steps, effort.tolerance
    solver.initial_trust_region_radius, solver.max_trust_region_radius = radii
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
