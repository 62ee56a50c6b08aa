"""What goes through the backend from a scene: footage, the shadow catcher, retraining and exports."""

import os
import shutil
import subprocess

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

from demo.comparison import psnr, read_picture
from looking import drawn, exported, part, render

ASKEW = Matrix.LocRotScale((3, -1, 2), Matrix.Rotation(2.0, 3, "Z"), (1.5, 1.5, 1.5))


@pytest.mark.lts
def test_a_cube_stands_on_the_proxy_and_casts_its_shadow_on_the_footage(addon, root, job):
    scene = bpy.context.scene
    root.matrix_world = ASKEW
    bpy.ops.longtake.bake()
    scene.frame_set(15)

    bpy.ops.longtake.add_shadow_catcher()

    (background,) = part("Camera").data.background_images
    assert background.image.filepath_from_user(image_user=background.image_user).endswith("plate.000015.jpg")
    plate = read_picture(job / "plates" / "plate.000015.jpg")
    assert psnr(render(100, 1), plate) > 35
    assert "Over Footage" in drawn(addon.ui.workbench.Composite)

    proxy, camera = part("Proxy"), part("Camera").matrix_world
    own = proxy.matrix_world.inverted() @ camera
    is_hit, place, *_ = proxy.ray_cast(own.translation, own.to_3x3() @ Vector((-0.25, -0.3, -1)))
    place = proxy.matrix_world @ place
    assert is_hit and place.z == pytest.approx(ASKEW.translation.z, abs=0.15)
    bpy.ops.mesh.primitive_cube_add(size=0.6, location=place + Vector((0, 0, 0.3)))
    bpy.context.active_object.visible_camera = False
    darkening = (plate - render(100, 4)).mean(2)
    assert 0.002 < (darkening > 0.05).mean() < 0.1

    bpy.ops.longtake.composite(over_footage=False)
    assert part("Splats").visible_camera and not (proxy.visible_camera or scene.render.film_transparent)


def test_retraining_keeps_crops_and_grades_live_and_the_splats_in_place(root):
    bpy.ops.longtake.crop()
    bpy.ops.longtake.add_edit(kind="filter")
    bpy.ops.longtake.add_edit(kind="grade")
    root.matrix_world = ASKEW
    bpy.ops.longtake.bake()
    before, picture = exported(), render()

    bpy.ops.longtake.retrain(steps=40)

    assert part("Splats").modifiers.keys() == ["Crop Box", "Grade"]
    assert len(part("Splats").data.points) < 12_000 * 0.9
    assert not np.array_equal(exported().harmonics, before.harmonics)
    assert psnr(render(), picture) > 22


def test_exports_hold_the_edits_and_need_no_job_folder(job, tmp_path):
    from longtake.formats.splats import Splats

    copy = shutil.copytree(job, job.with_name("copy"))
    bpy.ops.longtake.import_result(directory=str(copy))
    shutil.rmtree(copy)
    bpy.ops.longtake.crop()
    part("Splats").parent.matrix_world = ASKEW
    edited, camera = exported(), np.array(part("Camera").matrix_world.translation)

    bpy.ops.longtake.export_splats(filepath=str(tmp_path / "field.usdc"))
    bpy.ops.longtake.export_splats(filepath=str(tmp_path / "viewer.ply"), blend="srgb")
    bpy.ops.longtake.export_colmap(directory=str(tmp_path / "colmap"))

    refitted = Splats.read(tmp_path / "viewer.ply")
    np.testing.assert_allclose(np.median(refitted.means, axis=0), np.median(edited.means, axis=0), atol=0.1)
    assert not np.array_equal(refitted.harmonics, edited.harmonics)
    bpy.ops.wm.usd_import(filepath=str(tmp_path / "field.usdc"))
    (imported,) = (obj for obj in bpy.context.selected_objects if obj.type == "POINTCLOUD")
    places = [imported.matrix_world @ point.co for point in imported.data.points]
    np.testing.assert_allclose(places, edited.means, atol=1e-4)
    code = "import pycolmap, sys; print(*pycolmap.Reconstruction(sys.argv[1]).images[1].projection_center())"
    centre = subprocess.check_output([os.environ["LONGTAKE_PYTHON"], "-c", code, tmp_path / "colmap/sparse/0"])
    np.testing.assert_allclose([float(each) for each in centre.split()], camera, atol=1e-4)
    with pytest.raises(RuntimeError, match="The job is not at"):
        bpy.ops.longtake.retrain()


def test_missing_footage_is_named(root, tmp_path):
    root["longtake_footage"] = str(tmp_path / "moved.mp4")
    with pytest.raises(RuntimeError, match="The footage is not at"):
        bpy.ops.longtake.export_plates(directory=str(tmp_path / "plates"))
