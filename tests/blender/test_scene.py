"""What a finished job looks like in Blender."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import bpy
import numpy as np
import pytest

from demo.comparison import aim_error, by_trainer, cycles_and_trainer, psnr, read_picture
from demo.in_blender import render_still
from looking import evaluated, part


def test_the_zip_holds_the_add_on_and_the_wheel_alone(archive):
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(archive).namelist()}
    assert tops == {"__init__.py", "LICENSE", "addon", "blender_manifest.toml", "wheels"}


@pytest.mark.parametrize(
    ("clip", "settings"),
    [("landscape", {}), ("portrait", {"resolution": 200}), ("portrait", {"resolution": 200, "blend": "srgb"})],
)
def test_from_video_to_a_first_render_that_agrees_with_the_trainer(request, quick, census, tmp_path, clip, settings):
    video, before = request.getfixturevalue(clip), census()

    assert bpy.ops.longtake.reconstruct(filepath=str(video), **quick, **settings) == {"FINISHED"}

    job = video.with_name(f"{video.stem}_longtake")
    cycles, trainer = cycles_and_trainer(job, 14, tmp_path)
    assert trainer.std() > 0.1
    assert psnr(cycles, trainer) > 30
    assert max(aim_error(job, index) for index in (0, 14, 29)) < 0.1
    assert census()["own"] == before["own"]


def test_the_scene_matches_the_footage(job):
    bpy.ops.longtake.import_result(directory=str(job))
    scene, report = bpy.context.scene, json.loads((job / "report.json").read_text())
    (collection,) = scene.collection.children
    (root,) = (obj for obj in collection.objects if not obj.parent)

    assert (scene.name, scene.render.resolution_x, scene.render.resolution_y) == ("wide shot", 256, 144)
    assert (scene.frame_start, scene.frame_end, scene.render.fps / scene.render.fps_base) == (1, 30, 30)
    assert (scene.view_settings.view_transform, scene.cycles.filter_width) == ("Standard", 1)
    assert (root.type, scene.camera) == ("EMPTY", part("Camera"))
    assert sorted(obj.type for obj in root.children) == ["CAMERA", "CURVE", "MESH", "POINTCLOUD", "POINTCLOUD"]

    splats, points = evaluated(part("Splats")).data, evaluated(part("Points")).data
    assert (splats.type, len(splats.points)) == ("GAUSSIAN_SPLAT", report["gaussians"])
    assert "radiance:sh_14" in splats.attributes
    assert len(points.points) == report["points"]
    assert np.std([each.color[:3] for each in points.attributes["color"].data]) > 0.05
    assert all(0 < each.value < 1 for each in points.attributes["confidence"].data)
    uncorrected = [
        each["uncorrected_world_from_camera"] for each in json.loads((job / "cameras.json").read_text())["frames"]
    ]
    dashes = [vertex.co for vertex in part("Uncorrected").data.vertices]
    np.testing.assert_allclose(dashes, np.array(uncorrected)[:, :3, 3], atol=1e-5)
    path = [point.co[:3] for point in part("Path").data.splines[0].points]
    np.testing.assert_allclose(path, np.loadtxt(job / "trajectory.tum")[:, 1:4], atol=1e-5)


@pytest.mark.parametrize(("fy", "breath"), [(170.0, 0), (230.0, 0.01)])
def test_the_camera_follows_an_off_centre_lens_with_oblong_pixels(job, tmp_path, fy, breath):
    job = shutil.copytree(job, tmp_path / "job")
    cameras = json.loads((job / "cameras.json").read_text())
    cameras["intrinsics"] |= {"fx": 200.0, "fy": fy, "cx": 111.0, "cy": 90.0}
    for index, frame in enumerate(cameras["frames"]):
        frame["intrinsics"] = [200 * (1 + breath * index), fy * (1 + breath * index), 111 + 50 * breath * index, 90]
    (job / "cameras.json").write_text(json.dumps(cameras | {"frame_rate": 30000 / 1001}))

    bpy.ops.longtake.import_result(directory=str(job))

    assert aim_error(job, 7) < 0.1
    assert (bpy.context.scene.render.fps, bpy.context.scene.render.fps_base) == (30, pytest.approx(1.001))


def test_each_shot_shows_in_its_own_frames_and_the_timeline_is_marked(job, tmp_path):
    job = shutil.copytree(job, tmp_path / "job")
    cameras, report = (json.loads((job / name).read_text()) for name in ("cameras.json", "report.json"))
    for frame in cameras["frames"]:
        frame |= {"shot": int(frame["index"] >= 20), "solved": frame["index"] not in (5, 6)}
    files = ["splats.linear.ply", "splats.shot2.linear.ply"]
    shutil.copyfile(job / files[0], job / files[1])
    shutil.copyfile(job / "points.ply", job / "points.shot2.ply")
    (job / "cameras.json").write_text(json.dumps(cameras))
    (job / "report.json").write_text(json.dumps(report | {"shots": 2, "cuts": [20], "splat_files": files}))

    bpy.ops.longtake.import_result(directory=str(job))

    scene = bpy.context.scene
    for frame, shown in ((20, "Shot 1 Splats"), (21, "Shot 2 Splats")):
        scene.frame_set(frame)
        assert [obj for obj in scene.objects if obj.type == "POINTCLOUD" and not obj.hide_render] == [part(shown)]
    markers = sorted((marker.frame, marker.name) for marker in scene.timeline_markers)
    assert markers == [(1, "Shot 1"), (6, "Estimated"), (8, "Solved"), (21, "Shot 2")]
    assert [len(spline.points) for spline in part("Path").data.splines] == [20, 10]


def test_blocks_are_objects_that_are_light_in_the_viewport_and_whole_elsewhere(addon, monkeypatch, job, tmp_path):
    from longtake.formats.splats import Splats, count_in

    bpy.ops.longtake.import_result(directory=str(job))
    whole = read_picture(render_still(tmp_path / "whole.png"))
    job, files = shutil.copytree(job, tmp_path / "job"), ["splats.block1.linear.ply", "splats.block2.linear.ply"]
    splats, report = Splats.read(job / "splats.linear.ply"), json.loads((job / "report.json").read_text())
    for name, rows in zip(files, (splats.means[:, 0] < 0, splats.means[:, 0] >= 0), strict=True):
        Splats(*(each[rows] for each in vars(splats).values())).write(job / name)
    (job / "report.json").write_text(json.dumps(report | {"blocks": [2], "splat_files": files}))
    monkeypatch.setattr(addon.scene.viewport, "MOST_SPLATS", 3000)

    bpy.ops.wm.read_homefile()
    bpy.ops.longtake.import_result(directory=str(job))
    bpy.ops.longtake.export_splats(filepath=str(tmp_path / "all.ply"))

    shown = [evaluated(part(f"Splats {number}")).data for number in (1, 2)]
    assert [each.type for each in shown] == ["GAUSSIAN_SPLAT"] * 2
    assert sum(len(each.points) for each in shown) == pytest.approx(3000, rel=0.1)
    assert count_in(tmp_path / "all.ply") == report["gaussians"]
    assert psnr(read_picture(render_still(tmp_path / "blocks.png")), whole) > 30


@pytest.mark.lts
def test_a_saved_file_renders_as_the_trainer_does_without_the_add_on_or_the_job(job, tmp_path):
    copy = shutil.copytree(job, tmp_path / "job")
    bpy.ops.longtake.import_result(directory=str(copy))
    bpy.ops.longtake.add_edit(kind="grade")
    root = part("Splats").parent
    root.location, root.rotation_euler, root.scale = (3, -1, 2), (0.9, -0.4, 2.0), (1.5, 1.5, 1.5)
    bpy.context.scene.frame_set(15)
    bpy.context.scene.cycles.samples = 32 if bpy.app.version >= (5, 3) else 8
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    shutil.rmtree(copy)

    script = """import bpy, os
bpy.ops.wm.open_mainfile(filepath=os.path.abspath('saved.blend'))
assert not hasattr(bpy.context.window_manager, 'longtake')
bpy.context.scene.render.filepath = '//saved.png'
bpy.ops.render.render(write_still=True)
os._exit(0)"""
    elsewhere = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=elsewhere, check=True)

    assert psnr(read_picture(tmp_path / "saved.png"), by_trainer(job, 14, tmp_path)) > 30


@pytest.mark.lts
def test_opening_in_this_scene_changes_no_setting_until_it_is_matched(job, census):
    scene, (settings, camera, objects) = bpy.context.scene, census()["own"]
    bpy.ops.ed.undo_push()

    bpy.ops.longtake.import_result(directory=str(job), into="CURRENT")

    assert census()["own"][:2] == (settings, camera)
    assert (len(bpy.data.scenes), len(scene.timeline_markers), part("Splats").users_scene) == (1, 0, (scene,))
    bpy.ops.ed.undo_push()  # which Blender does after a click, but not in a script
    bpy.ops.longtake.match_scene()
    assert census()["own"][:2] == ((256, 30, "Standard", 30), "wide shot Camera")
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    bpy.ops.ed.undo()
    assert census()["own"] == (settings, camera, objects)


def test_a_range_keeps_the_footage_s_frame_numbers(job, tmp_path):
    job = shutil.copytree(job, tmp_path / "job")
    cameras = json.loads((job / "cameras.json").read_text())
    (job / "cameras.json").write_text(json.dumps(cameras | {"frames": cameras["frames"][10:20]}))

    bpy.ops.longtake.import_result(directory=str(job))

    scene = bpy.context.scene
    assert (scene.frame_start, scene.frame_current, scene.frame_end) == (11, 11, 20)
    scene.frame_set(15)
    np.testing.assert_allclose(
        scene.camera.location, np.array(cameras["frames"][14]["world_from_camera"])[:3, 3], atol=1e-5
    )


def test_a_damaged_job_adds_nothing(job, census, tmp_path):
    job, before = shutil.copytree(job, tmp_path / "job"), census()
    (job / "splats.linear.ply").write_bytes((job / "splats.linear.ply").read_bytes()[:9999])
    with pytest.raises(RuntimeError, match="cut short"):
        bpy.ops.longtake.import_result(directory=str(job))
    assert census() == before


def test_exporting_without_splats_says_so(tmp_path):
    with pytest.raises(RuntimeError, match="no splats"):
        bpy.ops.longtake.export_splats(filepath=str(tmp_path / "none.ply"))
