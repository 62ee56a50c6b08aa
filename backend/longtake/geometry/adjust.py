"""Bundle adjustment, the same for every engine's result."""

import pycolmap

from longtake.geometry.colmap import geometry_of, reconstruction_of
from longtake.geometry.result import Geometry

_OUTLIER = 3.0  # pixels
_LEAST_ANGLE = 0.5  # degrees between a point's rays


def bundle_adjust(geometry: Geometry, pixel: float) -> Geometry:
    """Refine poses, points and the whole lens, then drop what still disagrees.

    `pixel` is the size of the pixels in which the tracks were found, in the source's.
    """
    model = reconstruction_of(geometry)
    options = pycolmap.BundleAdjustmentOptions(refine_principal_point=True, print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 0.5 * pixel
    options.ceres.solver_options.max_num_iterations = 30
    options.ceres.solver_options.function_tolerance = 1e-5
    pycolmap.bundle_adjustment(model, options)
    pycolmap.ObservationManager(model).filter_all_points3D(_OUTLIER * pixel, _LEAST_ANGLE)
    return geometry_of(model, dict(enumerate(geometry.views.frame.tolist(), 1)))
