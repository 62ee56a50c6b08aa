"""Starting, watching and stopping the backend."""

import json
import shutil
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import bpy
import pytest


def test_the_command_saves_a_blend_for_each_good_input(addon, job, landscape, quick, tmp_path, capfd):
    shutil.copytree(job, tmp_path / "wide shot")  # already solved, to be quick
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in quick.items()]

    code = addon.command.main([str(tmp_path / "gone.mp4"), str(landscape), "-o", str(tmp_path), *flags])

    assert code == 2
    assert "gone.mp4' does not exist." in capfd.readouterr().err
    assert addon.command.main([str(landscape), "-o", str(tmp_path / "wide shot"), *flags]) == 0
    shutil.rmtree(tmp_path / "wide shot" / "train")  # the file needs nothing from its job
    bpy.ops.wm.read_homefile()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "wide shot" / "wide shot.blend"))
    assert bpy.data.scenes.keys() == ["wide shot"]
    assert bpy.context.scene.camera.animation_data.action
    assert bpy.data.pointclouds["wide shot Splats"].type == "GAUSSIAN_SPLAT"


def test_the_command_refuses_unknown_flags(addon):
    assert addon.command.main(["clip.mp4", "-o", "job", "--preset=fancy"]) == 2


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "does not exist"), (b"", "is empty"), (b"hi" * 99, "not a video")]
)
def test_a_bad_file_gets_a_sentence_and_changes_nothing(addon, census, tmp_path, capfd, content, cause):
    path, before = tmp_path / "clip.mp4", census()
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.longtake.reconstruct(filepath=str(path))
    assert addon.command.main([str(path), "-o", str(tmp_path / "job"), "--json"]) == 2

    assert cause in json.loads(capfd.readouterr().out.splitlines()[-1])["message"]
    assert census() == before


@pytest.mark.parametrize(
    ("python", "cause"),
    [("", "no backend yet"), ("/no/such/python", "cannot be started"), (sys.executable, "No module named longtake")],
)
def test_a_backend_that_is_not_there_is_named(monkeypatch, landscape, python, cause):
    monkeypatch.setenv("LONGTAKE_PYTHON", python)
    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.longtake.reconstruct(filepath=str(landscape))


def test_a_backend_of_another_version_is_refused(addon, monkeypatch, landscape, tmp_path):
    monkeypatch.setattr(addon.backend, "__version__", "0.0.1")
    with pytest.raises(RuntimeError, match=r"this add-on needs 0\.0\.1"):
        bpy.ops.longtake.reconstruct(filepath=str(landscape), output=str(tmp_path))


def drawn(addon):
    """Everything that the panel asks its layout to draw. The wheel has no screen to draw on."""
    layout = MagicMock()
    layout.panel.return_value = layout, layout
    context = SimpleNamespace(
        window_manager=bpy.context.window_manager,
        region=SimpleNamespace(width=9999),
        preferences=SimpleNamespace(system=SimpleNamespace(ui_scale=1.0)),
    )
    addon.panel.Sidebar.draw(SimpleNamespace(layout=layout), context)
    return str(layout.mock_calls)


def test_the_panel_follows_a_run_to_its_cancellation(addon, monkeypatch, landscape, tmp_path):
    from longtake.job.settings import Settings

    assert "longtake.reconstruct" in drawn(addon)
    run = addon.backend.Run.reconstruct([landscape], tmp_path, Settings(preset="draft"))
    monkeypatch.setattr(addon.backend.Run, "latest", run)
    while run.is_running and run.progress.stage != "geometry":
        list(run.poll(wait=1))

    assert " left" in drawn(addon)
    assert "longtake.cancel" in drawn(addon)
    assert not bpy.ops.longtake.reconstruct.poll()
    bpy.ops.longtake.cancel()
    list(run.wait())

    assert run.exit_code == 130
    assert "Cancelled" in drawn(addon)
    assert bpy.ops.longtake.reconstruct.poll()
    assert not (tmp_path / "train").exists()


def test_stop_and_keep_finishes_the_job_early(addon, monkeypatch, job, landscape, tmp_path):
    from longtake.job.settings import Settings

    job = shutil.copytree(job, tmp_path / "job")
    run = addon.backend.Run.reconstruct([landscape], job, Settings(preset="draft", steps=50_000))
    monkeypatch.setattr(addon.backend.Run, "latest", run)
    assert not bpy.ops.longtake.stop_and_keep.poll()
    while run.is_running and run.progress.activity != "Training":
        list(run.poll(wait=1))

    assert "longtake.stop_and_keep" in drawn(addon)
    bpy.ops.longtake.stop_and_keep()
    list(run.wait())

    report = json.loads((job / "report.json").read_text())
    assert (run.exit_code, run.job, report["stopped"]) == (0, job, True)
    assert 0 < report["steps"] < 50_000


def test_the_panel_has_loger_s_controls_and_states_the_terms_beside_the_download(addon):
    panel = drawn(addon)
    for name in ("geometry", "window", "overlap", "reset", "stride", "base_rate", "scale_mode", "checkpoint"):
        assert f"'{name}')" in panel
    assert panel.index("5.0 GB") < panel.index("non-commercial") < panel.index("longtake.download")
    assert not bpy.app.online_access
    assert not bpy.ops.longtake.download.poll()


def test_a_checkpoint_beside_the_blend_is_found_and_its_faults_are_named(landscape, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    (tmp_path / "weights.pt").write_bytes(b"not weights")
    with pytest.raises(RuntimeError, match="not a PyTorch checkpoint"):
        bpy.ops.longtake.reconstruct(
            filepath=str(landscape), output="//job", geometry="loger", checkpoint="//weights.pt"
        )
    with pytest.raises(RuntimeError, match="no shared frames"):
        bpy.ops.longtake.reconstruct(filepath=str(landscape), overlap=0)


def test_the_add_on_can_be_switched_off_and_on(addon):
    addon.unregister()
    assert not hasattr(bpy.context.window_manager, "longtake")
    addon.register()
    assert bpy.context.window_manager.longtake.preset == "standard"
