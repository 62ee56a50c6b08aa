"""The peer for camera tracking: COLMAP's global pipeline, with the settings that suit each clip best."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycolmap

from longtake.geometry.colmap import poses_of
from longtake.video.images import fitted, write_image
from longtake.video.inputs import Input
from longtake.video.keyframes import image_path
from longtake.video.sources import open_source


@dataclass(frozen=True)
class Tuning:
    stride: int = 1
    long_side: int = 0
    peak_threshold: float = 0.00667
    first_octave: int = -1


TUNINGS = {
    "university": Tuning(),
    "office_loop": Tuning(peak_threshold=0.002),
    "fox": Tuning(long_side=960, first_octave=0),
    "kitti00": Tuning(first_octave=0),
    "can": Tuning(stride=5, long_side=640),
    "hololens": Tuning(peak_threshold=0.002),
}


def solve(video: Path, folder: Path, tuning: Tuning) -> tuple[float, np.ndarray, np.ndarray]:
    """Leave a COLMAP data set in `folder`. Returns the seconds that it took, the solved frames and their poses."""
    shutil.rmtree(folder, ignore_errors=True)
    images, database = folder / "images", folder / "database.db"
    images.mkdir(parents=True)
    pycolmap.logging.minloglevel = 3
    began = time.perf_counter()
    source = open_source(Input.at(video))
    for frame in source.frames():
        if frame.index % tuning.stride == 0:
            write_image(image_path(images, frame.index), frame.rgb(fitted(source.size, tuning.long_side)))

    extraction = pycolmap.FeatureExtractionOptions()
    extraction.sift.mergedict(
        {"max_num_features": 2000, "peak_threshold": tuning.peak_threshold, "first_octave": tuning.first_octave}
    )
    reader = pycolmap.ImageReaderOptions(camera_model="SIMPLE_RADIAL")
    single = pycolmap.CameraMode.SINGLE
    pycolmap.extract_features(
        database, images, camera_mode=single, reader_options=reader, extraction_options=extraction
    )
    pairing = pycolmap.SequentialPairingOptions(overlap=6, quadratic_overlap=True, loop_detection=False)
    pycolmap.match_sequential(database, pairing_options=pairing)
    pycolmap.calibrate_view_graph(database)
    options = pycolmap.GlobalPipelineOptions(random_seed=0)
    options.mapper.bundle_adjustment.refine_principal_point = True
    models = pycolmap.global_mapping(database, images, folder / "models", options)
    seconds = time.perf_counter() - began

    (folder / "sparse").mkdir()
    model = max(models.values(), key=lambda each: each.num_reg_images())
    model.write(folder / "sparse")
    frames, image_ids = zip(
        *sorted((int(model.image(each).name[:6]), each) for each in model.reg_image_ids()), strict=True
    )
    return seconds, np.array(frames), poses_of(model, image_ids)
