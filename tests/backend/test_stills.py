"""Folders of images."""

from functools import cached_property

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from demo.walk import Walk
from filming import crop, error, frames_stage, pan, pictures_of, source_of
from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.job.errors import InputError
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.video.images import write_image
from longtake.video.keyframes import Keyframes
from longtake.video.masks import read_mask


class Dolly(Walk):
    """With a lens twice as long as the usual one."""

    pinhole = Pinhole(320, 180, 512, 512, 160, 90)

    @cached_property
    def world_from_camera(self):
        poses = np.tile(Walk(degrees=30).world_from_camera[0], (self.frames, 1, 1))
        poses[:, :3, 3] += np.linspace(0, 1, self.frames)[:, None] * (poses[0, :3, :3] @ (1.2, 0, 0.4))
        return poses


def save(path, image, orientation=1, **tags):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in tags.items()})
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(image).save(path, exif=exif.tobytes(), **{"quality": 98} if path.suffix != ".tif" else {})


def test_image_folders_are_read_in_natural_order_without_stray_files(tmp_path):
    for number, name in ((2, "Shot2.PNG"), (10, "shot10.jpg"), (1, "shot1.png"), (11, "SHOT011.Tiff")):
        write_image(tmp_path / name, np.full((8, 8, 3), 20 * number, np.uint8))
    for stray in ("Thumbs.db", ".DS_Store", "._shot1.png", "shot1.xmp", "desktop.ini"):
        (tmp_path / stray).write_text("not a picture")
    (tmp_path / "rejects.jpg").mkdir()

    assert list(pictures_of(tmp_path)[:, 0, 0, 0]) == [20, 40, 200, 220]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_images_come_out_upright(tmp_path, suffix):
    for orientation in range(1, 9):
        save(path := tmp_path / str(orientation) / f"a{suffix}", crop(0), orientation)
        with Image.open(path) as image:
            assert error(pictures_of(path.parent)[0], ImageOps.exif_transpose(image)) < 2


def test_a_photo_that_the_phone_took_for_landscape_is_turned_as_the_others(tmp_path):
    for number, orientation in enumerate((1, 6, 6)):
        save(tmp_path / f"{number}.png", crop(0), orientation)
    assert error(pictures_of(tmp_path), np.rot90(crop(0), -1)) == 0


def test_an_image_of_another_size_or_a_damaged_one_is_named(tmp_path):
    for name, image in (("a.png", np.rot90(crop(0))), ("b.png", crop(0)), ("c.png", crop(0))):
        write_image(tmp_path / name, image)
    with pytest.raises(InputError, match=r"a\.png' is 144x256 among images of 256x144; move it"):
        source_of(tmp_path)
    for kept in (0, 500):
        (tmp_path / "a.png").write_bytes((tmp_path / "b.png").read_bytes()[:kept])
        with pytest.raises(InputError, match=r"a\.png' is damaged"):
            pictures_of(tmp_path)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_and_opaque_alpha_change_nothing(tmp_path, suffix):
    bgra = cv2.cvtColor(crop(0), cv2.COLOR_RGB2BGRA)
    for name, image in (
        ("deep", 257 * bgra[..., :3].astype(np.uint16)),
        ("alpha", bgra),
        ("both", np.uint16(257) * bgra),
    ):
        cv2.imwrite(tmp_path / f"{name}{suffix}", image)

    assert error(pictures_of(tmp_path), crop(0)) == 0
    assert all(frame.alpha() is None for frame in source_of(tmp_path).frames())


@pytest.mark.parametrize("mode", ["L", "LA", "P", "CMYK"])
def test_other_kinds_of_pixel_are_read(tmp_path, mode):
    image = Image.fromarray(crop(0)).convert(mode)
    image.save(tmp_path / ("a.jpg" if mode == "CMYK" else "a.png"), quality=98)
    assert error(pictures_of(tmp_path)[0], image.convert("RGB")) < 3


def test_what_is_clear_is_masked(tmp_path):
    alpha = np.full((144, 256), 255, np.uint8)
    alpha[:40] = 0
    for number, image in enumerate(pan(12)):
        save(tmp_path / "in" / f"{number}.png", np.dstack([image, alpha]))
    assert np.array_equal(read_mask(frames_stage(tmp_path / "in")[0], 0, (256, 144)), alpha)


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 26, "FocalLength": 5.7}, 26 / 43.27 * np.hypot(16, 9) / 16),
        (
            {
                "FocalLength": 50,
                "FocalPlaneXResolution": 6000 / 3.6,
                "FocalPlaneResolutionUnit": 3,
                "ExifImageWidth": 6000,
            },
            50 / 36,
        ),
        ({"FocalLength": 50}, 0),
        ({"FocalLengthIn35mmFilm": 0}, 0),
    ],
    ids=["phone", "camera", "no sensor", "manual lens"],
)
def test_the_recorded_focal_length_is_kept(tmp_path, tags, focal):
    for number, image in enumerate(pan(12)):
        save(tmp_path / "in" / f"{number}.jpg", image, **tags)
    assert Keyframes.read(frames_stage(tmp_path / "in")[0]).focal == pytest.approx(focal, rel=1e-3)


def test_the_recorded_focal_length_settles_what_a_straight_dolly_cannot(tmp_path):
    walk = Dolly(320, 180, frames=12, distortion=0)
    for frame in range(walk.frames):
        save(tmp_path / "in" / f"{frame}.jpg", walk.image(frame), FocalLengthIn35mmFilm=60)
    job = reconstruct(tmp_path / "in", tmp_path / "job", Settings(preset="draft", stride=1, until="refine"))

    assert CameraTrack.read(job.root).lenses[0].params[0] == pytest.approx(walk.pinhole.fx, rel=0.3)
