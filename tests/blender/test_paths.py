"""Awkward paths and damaged jobs, through the add-on."""

import json
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest

from looking import drawn, exported, part

AWKWARD = '-l\'été "散歩" {a} %s #1 [x] $HOME'


@pytest.mark.lts
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_awkward_name_works_from_the_video_to_every_export(addon, job, landscape, quick, tmp_path):
    (folder := tmp_path / AWKWARD).mkdir()
    shutil.copy(landscape, folder / f"{AWKWARD}.mp4")
    shutil.copytree(job, folder / f"{AWKWARD}_longtake")  # already solved, to be quick
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))

    bpy.ops.longtake.reconstruct(filepath=f"//{AWKWARD}.mp4", **quick)
    bpy.ops.longtake.export_splats(filepath=f"//new/{AWKWARD}.ply")
    bpy.ops.longtake.export_splats(filepath=f"//new/../{AWKWARD}.usdz")
    bpy.ops.longtake.export_colmap(directory=f"//{AWKWARD}")
    bpy.data.objects[AWKWARD]["longtake_job"] = f"//{AWKWARD}_longtake/"
    bpy.ops.longtake.show_footage()

    assert bpy.context.scene.name == AWKWARD
    for name in (f"new/{AWKWARD}.ply", f"{AWKWARD}.usdz", f"{AWKWARD}/sparse/0/images.bin"):
        assert (folder / name).stat().st_size
    (background,) = part("Camera").data.background_images
    assert Path(background.image.filepath).is_relative_to(folder / f"{AWKWARD}_longtake" / "plates")
    assert "Open Report" in drawn(addon.ui.workbench.Inspect)


def test_a_relative_path_needs_a_saved_file(addon, landscape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RuntimeError, match=r"'//job' is relative to the \.blend file; save that first"):
        bpy.ops.longtake.reconstruct(filepath=str(landscape), output="//job")
    bpy.context.window_manager.longtake.filepath = "//clip.mp4"
    assert "save that first" in drawn(addon.ui.reconstruct.Reconstruct)
    assert not list(tmp_path.iterdir())


def test_a_batch_goes_on_after_a_scene_that_cannot_be_saved(addon, job, landscape, quick, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name in ("first", AWKWARD):
        shutil.copy(landscape, f"{name}.mp4")
        shutil.copytree(job, f"out/{name}")
    (tmp_path / "out" / "first" / "first.blend@").mkdir()  # in the way of Blender's temporary file
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in quick.items()]

    assert addon.command.main(["-o", "out", "--json", *flags, "--", "first.mp4", f"{AWKWARD}.mp4"]) == 1

    summary = json.loads(next(line for line in capfd.readouterr().out.splitlines() if "batch_finished" in line))
    assert (summary["done"], list(summary["failed"])) == ([f"{AWKWARD}.mp4"], ["first.mp4"])
    assert (tmp_path / "out" / AWKWARD / f"{AWKWARD}.blend").is_file()


@pytest.mark.lts
@pytest.mark.parametrize("name", ["report.json", "cameras.json", "points.ply", "splats.linear.ply"])
def test_any_damage_to_a_result_is_named_and_adds_nothing(job, census, tmp_path, name):
    job, before = shutil.copytree(job, tmp_path / "job"), census()
    whole, middle = (job / name).read_bytes(), (job / name).stat().st_size // 2
    for content in (b"", whole[:middle], whole[:middle] + b"\xff" * 99 + whole[middle + 99 :], None):
        (job / name).unlink() if content is None else (job / name).write_bytes(content)
        with pytest.raises(RuntimeError, match=f"{name}' is .*; .*job again"):
            bpy.ops.longtake.import_result(directory=str(job))
        assert census() == before


def test_a_job_opens_with_the_least_that_a_report_must_say(addon, job, tmp_path):
    job = shutil.copytree(job, tmp_path / "job", ignore=shutil.ignore_patterns("job.json"))
    report = json.loads((job / "report.json").read_text())
    least = {name: report[name] for name in ("format_version", "shots", "splat_files", "training_size")}
    (job / "report.json").write_text(json.dumps(least | {"input": "caf\udce9.mp4"}))  # as Latin-1 has it

    bpy.ops.longtake.import_result(directory=str(job))

    assert bpy.context.scene.name == "caf?"
    assert "Open Report" in drawn(addon.ui.workbench.Inspect)


def test_an_export_leaves_out_broken_splats_and_keeps_clear_of_the_job(root, job):
    data = part("Splats").data
    data.attributes["scale"].data[7].vector = np.nan, 1, 1

    assert len(exported()) == len(data.points) - 1
    with pytest.raises(RuntimeError, match="keeps for itself"):
        bpy.ops.longtake.export_splats(filepath=str(job / "splats.linear.ply"))
