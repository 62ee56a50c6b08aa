"""What a click starts. The wheel runs no timers, so the tests turn the desk by hand."""

import json
import shutil
import time
from pathlib import Path

import bpy
import pytest

from looking import drawn, evaluated, exported, part


@pytest.fixture
def desk(addon, monkeypatch):
    monkeypatch.setattr(addon.operators.base.Errands, "is_clicked", True)
    yield addon.work.desk.desk
    addon.work.desk.desk.clear()


@pytest.fixture
def panel(addon):
    return lambda: "".join(map(drawn, addon.ui.reconstruct.CLASSES))


def turn(desk, until=lambda: False):
    while desk.errands and not until():
        desk.advance()
        time.sleep(0.05)


def has_splats():
    return any(obj.name.endswith("Splats") for obj in bpy.context.scene.objects)


def test_a_job_shows_as_it_trains_and_can_be_cancelled_resumed_and_kept(desk, panel, job, landscape, tmp_path):
    job = shutil.copytree(job, tmp_path / "job")
    bpy.ops.longtake.reconstruct(filepath=str(landscape), output=str(job), preset="draft", steps=50_000)
    assert not bpy.ops.longtake.reconstruct.poll()
    assert not bpy.ops.longtake.stop_and_keep.poll()

    turn(desk, until=lambda: bpy.context.scene.name == "wide shot")
    assert len(evaluated(part("Points")).data.points) > 100
    assert not has_splats()
    turn(desk, until=has_splats)
    bpy.ops.longtake.crop()
    first = part("Splats").data.session_uid
    turn(desk, until=lambda: part("Splats").data.session_uid != first)
    assert " left" in panel()
    assert not bpy.ops.longtake.retrain.poll()
    assert len(exported()) == len(evaluated(part("Splats")).data.points)  # without waiting for the job

    run = desk.run
    bpy.ops.longtake.cancel()
    turn(desk)
    assert run.exit_code == 130
    assert "Cancelled" in panel()
    assert "Resume job" in panel()

    bpy.ops.longtake.resume(directory=str(job))
    turn(desk, until=lambda: desk.progress.activity == "Training")
    bpy.ops.longtake.stop_and_keep()
    turn(desk)
    report = json.loads((job / "report.json").read_text())
    assert report["stopped"] and 0 < report["steps"] < 50_000
    assert bpy.data.scenes.keys() == ["Scene", "wide shot"]
    assert len(bpy.data.pointclouds) == 2
    assert len(evaluated(part("Splats")).data.points) < len(part("Splats").data.points) == report["gaussians"]
    assert "Resume job" in panel()
    bpy.ops.longtake.forget(directory=str(job))
    assert "Resume job" not in panel()


def test_dropped_videos_are_queued_and_a_bad_one_stops_none(addon, desk, panel, job, landscape, quick):
    request, names = bpy.context.window_manager.longtake, ["gone.mp4", landscape.name, "never.mp4"]
    bpy.ops.longtake.drop(directory=str(landscape.parent), files=[{"name": name} for name in names])
    for name, value in quick.items():
        setattr(request, name, value)
    assert "Reconstruct 3 videos" in panel()

    bpy.ops.longtake.enqueue()
    with pytest.raises(RuntimeError, match="already being worked on"):
        bpy.ops.longtake.enqueue()
    bpy.ops.longtake.cancel(position=2)
    turn(desk)

    assert [text.partition(":")[0] for text, icon in desk.messages if icon == "ERROR"] == ["gone.mp4"]
    assert "wide shot Splats" in bpy.data.scenes["wide shot"].objects
    assert not addon.work.unfinished.jobs()


def test_another_video_does_not_inherit_the_last_one_s_job_or_range(job, landscape):
    request = bpy.context.window_manager.longtake
    request.filepath = str(landscape)
    request.output, request.last_frame = str(job), 20
    request.filepath = "other.mp4"
    assert (request.output, request.last_frame) == ("", 0)


def test_the_panel_estimates_the_job_or_says_what_is_wrong(addon, panel, landscape):
    for path, answer in ((landscape, "30 frames. About "), (landscape.with_stem("gone"), "does not exist")):
        bpy.context.window_manager.longtake.filepath = str(path)
        assert "Looking at the footage" in panel()
        while addon.work.estimate.estimator.advance():
            time.sleep(0.05)
        assert answer in panel()


@pytest.mark.parametrize("interrupt", ["load", "disable"])
def test_leaving_ends_the_process(addon, desk, landscape, tmp_path, interrupt):
    bpy.ops.longtake.reconstruct(filepath=str(landscape), output=str(tmp_path), steps=50_000)
    turn(desk, until=lambda: desk.progress.stage)
    run = desk.run

    if interrupt == "load":
        bpy.ops.wm.read_homefile()
    else:
        addon.unregister()
        addon.register()

    assert not desk.errands
    while run.is_running:
        list(run.poll(wait=1))
    assert run.exit_code == 130
    assert tmp_path in map(Path, addon.work.unfinished.jobs())
    bpy.ops.longtake.forget(directory=str(tmp_path))


def test_a_result_waits_for_edit_mode_to_end_and_survives_undo(desk, root):
    bpy.ops.ed.undo_push()
    bpy.ops.longtake.crop()
    bpy.ops.ed.undo_push()
    bpy.ops.longtake.show_footage()
    bpy.ops.ed.undo()
    bpy.context.view_layer.objects.active = part("Splats")
    bpy.ops.object.mode_set(mode="EDIT")

    turn(desk, until=lambda: desk.progress.activity == "Waiting for Object Mode")
    assert not part("Camera").data.background_images
    bpy.ops.object.mode_set(mode="OBJECT")
    turn(desk)
    assert part("Camera").data.background_images


def test_retraining_does_not_overwrite_what_was_edited_meanwhile(desk, root):
    bpy.ops.longtake.retrain(steps=1)
    part("Splats").data.points[0].co.x = 99
    turn(desk)
    assert part("Splats").data.points[0].co.x == 99
    assert "changed meanwhile" in str(desk.messages)
