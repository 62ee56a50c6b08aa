"""COLMAP data sets, as other programs leave them."""

import unicodedata
from contextlib import suppress

import cv2  # before pycolmap, whose zlib would break its PNG codec
import numpy as np
import pycolmap
import pytest

from demo.truth import write_data_set
from demo.walk import Walk
from filming import source_of
from longtake.formats.cameras import CameraTrack, Lens
from longtake.geometry.colmap import geometry_of, poses_of
from longtake.geometry.lenses import camera_of
from longtake.geometry.model_files import read_model
from longtake.geometry.undistort import places_in_footage, places_in_plate, shared_pinhole
from longtake.job.errors import InputError
from longtake.video.images import read_image, write_image
from longtake.video.inputs import Input

WALK = Walk(64, 36, frames=4)
MODELS = {
    "SIMPLE_PINHOLE": [500, 320, 180],
    "PINHOLE": [500, 510, 318, 184],
    "SIMPLE_RADIAL": [500, 320, 180, -0.1],
    "RADIAL": [500, 320, 180, 0.1, -0.02],
    "OPENCV": [500, 510, 318, 184, -0.1, 0.02, 0.001, -0.002],
    "FULL_OPENCV": [500, 510, 318, 184, -0.1, 0.02, 0.001, -0.002, 0.001, 0.01, 0, 0],
    "FOV": [400, 400, 320, 180, 0.9],
    "SIMPLE_RADIAL_FISHEYE": [300, 320, 180, 0.02],
    "OPENCV_FISHEYE": [150, 150, 320, 180, 0.01, 0, 0, 0],  # which sees behind itself
    "THIN_PRISM_FISHEYE": [300, 300, 320, 180, 0.02, 0, 0.001, 0, 0, 0, 0.001, 0],
}


@pytest.fixture
def folder(tmp_path):
    return write_data_set(tmp_path / "-l'été 散歩", WALK, WALK.world_from_camera, 40)


def make_binary(folder):
    model = folder / "sparse" / "0"
    pycolmap.Reconstruction(model).write(model)
    for path in model.glob("*.txt"):
        path.unlink()
    return model


def read(folder):
    return read_model(Input.at(folder), source_of(folder).size)


@pytest.mark.parametrize("model", MODELS)
def test_each_lens_gives_a_wide_plate_from_within_its_picture(model):
    lens = Lens(model, 640, 360, MODELS[model])
    pinhole = shared_pinhole([lens])
    there, back = places_in_footage(lens, pinhole), places_in_plate(lens, pinhole)
    returned = cv2.remap(back, there[20:-20, 20:-20], None, cv2.INTER_LINEAR)

    assert 0.5 < pinhole.fx / camera_of(lens).mean_focal_length() < 1.1
    assert (np.abs(there + 0.5 - (320, 180)) <= (320.1, 180.1)).all()
    assert np.isfinite(back).all()
    assert np.median(np.abs(returned - np.dstack(np.meshgrid(range(20, 620), range(20, 340))))) < 0.1


def test_text_and_binary_agree(folder):
    text, frames = read(folder)
    make_binary(folder)
    binary, same_frames = read(folder)

    assert frames == same_frames == {1: 0, 2: 1, 3: 2, 4: 3}
    assert np.allclose(text.image(3).cam_from_world().matrix(), binary.image(3).cam_from_world().matrix())


def test_names_keep_their_spaces_folders_and_accents(folder):
    listing, images = folder / "sparse" / "0" / "images.txt", folder / "images"
    listing.write_text(listing.read_text().replace("frame1.png", "day 2\\café (1).png"), encoding="utf-8")
    for name in ("day 2", ".thumbnails"):
        (images / name).mkdir()
    (images / "frame1.png").rename(images / "day 2" / unicodedata.normalize("NFD", "café (1).png"))
    write_image(images / ".thumbnails" / "frame0.png", np.zeros((8, 8, 3), np.uint8))
    before = Input.at(folder).fingerprint()
    (listing.parent / ".DS_Store").write_text("a window's place")

    assert read(folder)[1] == {2: 0, 1: 1, 3: 2, 4: 3}
    assert Input.at(folder).fingerprint() == before


@pytest.mark.parametrize("name", ["cameras", "images", "points3D", "frames", "rigs"])
def test_a_binary_file_cut_short_is_named(folder, name):
    path = make_binary(folder) / f"{name}.bin"
    whole = path.read_bytes()
    for kept in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:kept])
        with pytest.raises(InputError, match="damaged or incomplete"):
            read(folder)


@pytest.mark.parametrize("is_binary", [False, True])
def test_spoilt_files_are_read_or_refused(folder, is_binary):
    model, generator = make_binary(folder) if is_binary else folder / "sparse" / "0", np.random.default_rng(0)
    for path in sorted(model.iterdir()):
        whole = path.read_bytes()
        for _ in range(40):
            spoilt = np.frombuffer(whole, np.uint8).copy()
            spoilt[generator.integers(min(len(whole), 400), size=3)] = generator.choice([0, 57, 127, 255], 3)
            path.write_bytes(spoilt.tobytes())
            with suppress(InputError):
                read_back, frames = read(folder)
                assert not frames or np.isfinite(poses_of(read_back, frames)).all()
        path.write_bytes(whole)


def test_sightings_of_points_that_were_removed_are_dropped(folder):
    listing = folder / "sparse" / "0" / "images.txt"
    listing.write_text(listing.read_text().replace("png\n\n", "png\n30 20 9999\n"))
    assert len(geometry_of(*read(folder)).tracks.view) == 0


def test_a_spherical_camera_is_named(folder):
    (folder / "sparse" / "0" / "cameras.txt").write_text("1 EQUIRECTANGULAR 64 36 64 36\n")
    with pytest.raises(InputError, match="360-degree"):
        read(folder)


def test_cameras_of_several_models_and_sizes_go_through_the_command_line(longtake, folder):
    model, focal = folder / "sparse" / "0", WALK.pinhole.fx
    with (model / "cameras.txt").open("a") as cameras:
        cameras.write(f"2 OPENCV 126 72 {2 * focal} {2 * focal} 64 36 {WALK.distortion} 0 0 0\n")
    (model / "images.txt").write_text((model / "images.txt").read_text().replace("1 frame2", "2 frame2"))
    write_image(folder / "images" / "frame2.png", WALK.image(2)[:, :63])
    make_binary(folder)
    job, plates = "-o 'ジョブ' é", "-plâtes 板"

    assert (
        longtake("reconstruct", f"--output={job}", "--until=seed", "--", folder.name, cwd=folder.parent).exit_code == 0
    )
    assert longtake("export", f"--output={plates}", "--as=plates", "--", job, cwd=folder.parent).exit_code == 0
    assert CameraTrack.read(folder.parent / job).solved.all()
    plate, seen = read_image(folder.parent / plates / "plate.000003.png"), folder.parent / job / "seed" / "000002.jpg"
    assert np.abs(plate - read_image(seen).astype(int)).mean() < 2
