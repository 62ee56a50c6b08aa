"""What `longtake export` writes, as Blender's own importers read it."""

import os
import subprocess

import bpy
import numpy as np
import pytest
from mathutils import Vector

# Of position, log scale, opacity, base colour and harmonics; and of a rotation's cosine. SPZ rounds them all.
EXACT, ROUNDED = (1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5), (1e-3, 0.032, 0.002, 0.014, 0.008, 1e-5)


def export(job, path, *flags):
    command = [os.environ["LONGTAKE_PYTHON"], "-m", "longtake", "export", job, "-o", path, *flags]
    subprocess.run(command, check=True)
    return str(path)


def column(data, name, key, width):
    values = np.empty(len(data.attributes[name].data) * width, np.float32)
    data.attributes[name].data.foreach_get(key, values)
    return values.reshape(-1, width)


@pytest.mark.parametrize(
    ("suffix", "importer", "tolerances"),
    [("ply", "ply_import", EXACT), ("spz", "spz_import", ROUNDED), ("usdz", "usd_import", EXACT)],
)
def test_imported_splats_stand_where_they_stood(job, tmp_path, suffix, importer, tolerances):
    from longtake.formats.splats import Splats  # which comes with the extension

    splats = Splats.read(job / "splats.linear.ply")
    getattr(bpy.ops.wm, importer)(filepath=export(job, tmp_path / f"walk.{suffix}", "--blend=linear"))

    (obj,) = (each for each in bpy.context.scene.objects if each.type == "POINTCLOUD")
    data, base = obj.data, column(obj.data, "radiance:base", "vector", 4)
    higher = np.stack([column(data, f"radiance:sh_{k}", "vector", 3) for k in range(15)], axis=1)
    differences = (
        column(data, "position", "vector", 3) - splats.means,
        np.log(column(data, "scale", "vector", 3)) - splats.log_scales,
        base[:, 3] - splats.opacities,
        base[:, :3] - splats.harmonics[:, 0],
        higher - splats.harmonics[:, 1:],
        1 - np.abs((column(data, "rotation", "value", 4) * splats.quaternions).sum(1)),
    )
    assert data.type == "GAUSSIAN_SPLAT"
    np.testing.assert_allclose(obj.matrix_world, np.eye(4), atol=1e-6)
    np.testing.assert_array_less([np.quantile(np.abs(each), 0.98) for each in differences], tolerances)


def test_the_mesh_is_sound_and_faces_the_camera(job, tmp_path):
    from longtake.formats.cameras import CameraTrack

    bpy.ops.wm.ply_import(filepath=export(job, tmp_path / "proxy.ply", "--as=mesh"))

    obj, pose = bpy.context.object, CameraTrack.read(job).world_from_camera[15]
    rays = [Vector(pose[:3, :3] @ (x, 0.3, 1)) for x in np.linspace(-0.5, 0.5, 40)]
    hits = [obj.ray_cast(pose[:3, 3], ray) for ray in rays]
    assert not obj.data.validate()
    assert (
        np.mean([is_hit and normal.dot(ray) < 0 for (is_hit, _, normal, _), ray in zip(hits, rays, strict=True)]) > 0.8
    )


def test_an_st_map_runs_from_the_bottom_left(job, landscape, tmp_path):
    export(job, tmp_path / "plates", "--as=plates", "--format=jpg", f"--footage={landscape}")

    image = bpy.data.images.load(str(tmp_path / "plates" / "undistort.exr"))
    st_map = np.array(image.pixels).reshape(144, 256, 4)  # Blender's rows go up
    np.testing.assert_allclose(st_map[[0, 0, -1], [0, -1, -1], :3], [(0, 0, 1), (1, 0, 1), (1, 1, 1)], atol=0.03)
