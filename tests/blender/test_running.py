"""Starting the backend from scripts and the command line."""

import json
import shutil
import sys

import bpy
import pytest

from looking import drawn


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


def test_the_panel_has_loger_s_controls_and_states_the_terms_beside_the_download(addon):
    panel = drawn(addon.ui.reconstruct.Reconstruct)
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
