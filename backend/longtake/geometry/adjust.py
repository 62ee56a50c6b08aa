"""Bundle adjustment, the same for every engine's result."""

import pycolmap

from longtake.geometry.colmap import geometry_of, reconstruction_of
from longtake.geometry.result import Geometry

_OUTLIER, _ROUGH_OUTLIER = 3.0, 6.0  # pixels
_LEAST_ANGLE = 0.5  # degrees between a point's rays


def bundle_adjust(geometry: Geometry, pixel: float, *, rough: bool = False) -> Geometry:
    """Refine poses, points and the whole lens, then drop what still disagrees.

    `pixel` is the size of the pixels in which the tracks were found, in the source's. A `rough` adjustment
    brings in a start that is many pixels out: its loss never gives up on a sighting.
    """
    model = reconstruction_of(geometry)
    options = pycolmap.BundleAdjustmentOptions(refine_principal_point=not rough, print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1 if rough else pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 0.5 * pixel
    options.ceres.solver_options.max_num_iterations = 30
    options.ceres.solver_options.function_tolerance = 1e-4 if rough else 1e-5
    # Only damping holds the world in place. Pinning two cameras, one of them misplaced, would bend it.
    options.ceres.solver_options.max_trust_region_radius = 1e9
    config, observations = pycolmap.BundleAdjustmentConfig(), pycolmap.ObservationManager(model)
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
    observations.filter_observations_with_negative_depth()
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    limits = (_ROUGH_OUTLIER * pixel, 0.0) if rough else (_OUTLIER * pixel, _LEAST_ANGLE)
    observations.filter_all_points3D(*limits)
    return geometry_of(model, dict(enumerate(geometry.views.frame.tolist(), 1)))
