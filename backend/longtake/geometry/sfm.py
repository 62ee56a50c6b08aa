"""The weight-free engine: SIFT features and COLMAP's global mapper."""

import tempfile
from pathlib import Path

import numpy as np
import pycolmap

from longtake.geometry.colmap import geometry_of
from longtake.geometry.matches import Matches, find_matches
from longtake.geometry.result import Geometry
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task
from longtake.video.keyframes import Keyframes


def solve(task: Task, keyframes: Keyframes) -> tuple[Geometry, Facts]:
    return from_matches(task, keyframes, find_matches(task, keyframes)), {}


def from_matches(task: Task, keyframes: Keyframes, matches: Matches) -> Geometry:
    task.begin("Solving cameras", 0.6, 1)
    with tempfile.TemporaryDirectory(dir=task.output) as scratch:
        database = Path(scratch) / "matches.db"
        _write_database(database, matches)
        models = _map(database, matches.pixel) if matches.graph else []
    if not models:
        raise InputError(
            f"No camera path was found in '{task.input}'; it needs sharp, textured pictures "
            "from a camera that travels rather than turning on the spot."
        )
    model = max(models, key=lambda each: each.num_reg_images())
    for point in model.points3D.values():
        sightings = [matches.features[each.image_id - 1].colors[each.point2D_idx] for each in point.track.elements]
        point.color = np.mean(sightings, axis=0).astype(np.uint8)
    return geometry_of(model, {view + 1: frame for view, frame in enumerate(keyframes.indices)})


def _write_database(path: Path, matches: Matches) -> None:
    """View v becomes image v + 1."""
    camera = matches.camera
    with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
        database.write_camera(camera)
        rig = pycolmap.Rig()
        rig.add_ref_sensor(camera.sensor_id)
        rig_id = database.write_rig(rig)
        for image_id, each in enumerate(matches.features, 1):
            image = pycolmap.Image(name=str(image_id), camera_id=camera.camera_id, image_id=image_id)
            frame = pycolmap.Frame(rig_id=rig_id)
            frame.add_data_id(image.data_id)
            database.write_image(image, use_image_id=True)
            database.write_frame(frame)
            database.write_keypoints(image_id, each.pixels.astype(np.float32))
        for (first, second), verified in matches.graph.items():
            database.write_matches(first + 1, second + 1, verified.inlier_matches)
            database.write_two_view_geometry(first + 1, second + 1, verified)


def _map(database: Path, pixel: float) -> list[pycolmap.Reconstruction]:
    calibration = pycolmap.ViewGraphCalibrationOptions(random_seed=0, relpose_max_error=pixel)
    pycolmap.calibrate_view_graph(database, calibration)
    options = pycolmap.GlobalPipelineOptions(random_seed=0)
    options.mapper.bundle_adjustment.ceres.loss_function_scale = pixel
    options.mapper.bundle_adjustment.ceres.solver_options.max_num_iterations = 30
    models = pycolmap.global_mapping(database, database.parent, database.parent, options)
    return [model for model in models.values() if model.num_points3D()]
