"""Set-up with the zip's own uv and no LONGTAKE_PYTHON. The packages come from uv's cache, as for `run.py`."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock

import bpy
import pytest

from run import PYTHON, ROOT, python_in

posix = pytest.mark.skipif(os.name == "nt", reason="it stands in for a program with a shell script")


@pytest.fixture(scope="module")
def part(addon):
    return lambda name: import_module(f"{addon.__name__}.install.{name}")


@pytest.fixture(scope="module")
def uv_cache():
    return subprocess.check_output([python_in("uv"), "-m", "uv", "cache", "dir"], text=True).strip()


@pytest.fixture(autouse=True)
def artist(addon, monkeypatch, job, uv_cache, tmp_path):
    """A computer with no backend, which is online but asks only its package index. `job` is made before that."""
    monkeypatch.delenv("LONGTAKE_PYTHON")
    monkeypatch.setenv("LONGTAKE_HOME", str(tmp_path / "my caché"))
    monkeypatch.setenv("UV_CACHE_DIR", uv_cache)
    monkeypatch.setenv("UV_TORCH_BACKEND", "")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    if shutil.which(f"python{PYTHON}"):
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    go_online(True)
    yield
    go_online(False)
    addon.install.cancel()
    addon.preferences.preferences().geometry = "auto"


def go_online(allowed):
    bpy.context.preferences.system.use_online_access = allowed


def shown(draw, *arguments):
    """Everything that `draw` asks of its layout. The wheel has no screen to draw on."""
    layout, system = MagicMock(), SimpleNamespace(ui_scale=1.0)
    context = SimpleNamespace(region=SimpleNamespace(width=9999), preferences=SimpleNamespace(system=system))
    draw(layout, context, *arguments)
    return str(layout.mock_calls)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def start_until(part, activity):
    attempt = part("attempt").Attempt()
    while attempt.progress.activity != activity:
        assert attempt.is_running, attempt.error
        attempt.poll(wait=1)
    return attempt


def lend_kernels(cache):
    """To save compiling the rest: those that `job` compiled. Numba checks that their sources are the same."""
    for borrower in cache.glob("*/cpu_*"):
        for lender in ROOT.glob(f"backend/longtake/splats/kernels/__pycache__/{borrower.parent.name}/cpu_*"):
            shutil.copytree(lender, borrower, dirs_exist_ok=True)


def test_from_the_zip_to_a_scene_and_through_an_upgrade(addon, part, monkeypatch, landscape, tmp_path):
    install, home, went_on = addon.install, part("location").home(), []
    (tmp_path / "numpy.py").write_text("raise ImportError('meant for another program')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(kernels := tmp_path / "kernels"))
    assert not install.is_ready()
    assert "longtake.offer_set_up" in shown(install.draw)

    install.offer(lambda: went_on.append(install.python()))

    assert went_on == [str(home.python)]
    assert install.is_ready()
    assert shown(install.draw) == "[]"
    assert "The self-test passed: PyTorch" in shown(part("box").draw_preferences)
    installed = {path.stem.lower() for path in home.site_packages.glob("*.dist-info")}
    pinned = part("installer.bundle").pins(part("installer.machine").has_nvidia_gpu()).read_text().split()
    assert {pin.replace("==", "-") for pin in pinned if pin.startswith(("numba=", "pycolmap="))} < installed

    receipt = home.root / "ready.json"
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"fingerprint": "of an older add-on"}))
    (older := home.site_packages / "longtake" / "__init__.py").unlink()  # it is a link into uv's cache
    older.write_text("__version__ = '0.0.1'")
    assert not install.is_ready()
    assert "Update" in shown(install.draw)
    go_online(False)
    lend_kernels(kernels)

    assert addon.command.main([str(landscape), "-o", str(tmp_path / "job"), "--preset=draft", "--steps=20"]) == 0

    assert install.is_ready()
    assert (tmp_path / "job" / "wide shot.blend").exists()
    assert len(bpy.data.pointclouds["wide shot Splats"].points) > 100
    assert bpy.context.scene.camera.animation_data.action


def test_nothing_is_downloaded_while_online_access_is_off(addon, part, landscape, tmp_path, capfd):
    go_online(False)
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.longtake.set_up()
    assert addon.command.main(["--set-up", "--json"]) == 1
    assert "--online-mode" in json.loads(capfd.readouterr().out.splitlines()[-1])["message"]
    assert addon.command.main([str(landscape), "-o", str(tmp_path / "job")]) == 1
    assert "--set-up" in capfd.readouterr().err

    assert not part("location").home().uv.exists()
    assert "extensions.userpref_allow_online" in shown(addon.install.draw)


def test_a_failed_download_is_named_and_repair_removes_only_the_backend(addon, part, monkeypatch):
    home, went_on = part("location").home(), []
    (damaged := home.downloads / "damaged").mkdir(parents=True)
    (unrelated := home.parent / "downloads").mkdir()
    monkeypatch.delenv("UV_CACHE_DIR")
    monkeypatch.setenv("UV_OFFLINE", "1")

    with pytest.raises(RuntimeError, match=r"failed: .*set-up\.log"):
        addon.install.offer(lambda: went_on.append(True))

    assert not went_on and not addon.install.is_ready() and damaged.exists()
    assert "Try Again" in shown(addon.install.draw) and "Repair" in shown(addon.install.draw)
    with pytest.raises(RuntimeError, match="failed"):
        bpy.ops.longtake.set_up(repair=True)
    assert unrelated.exists() and not damaged.exists()
    bpy.ops.longtake.dismiss_set_up()
    assert "longtake.offer_set_up" in shown(addon.install.draw)


def test_an_interrupted_set_up_is_not_ready_and_only_one_runs(addon, part):
    home = part("location").home()
    attempt = start_until(part, "Testing video")
    assert "longtake.cancel_set_up" in shown(addon.install.draw)
    assert not bpy.ops.longtake.set_up.poll()
    with pytest.raises(Exception, match="Another Blender"), home.locked():
        pass

    attempt._process.kill()
    with pytest.raises(Exception, match="Set-up stopped"):
        attempt.wait(print)
    assert home.python.exists() and not addon.install.is_ready()

    with home.locked(), pytest.raises(RuntimeError, match="Another Blender"):
        bpy.ops.longtake.set_up()

    attempt = start_until(part, "Installing packages")
    bpy.ops.longtake.cancel_set_up()
    with pytest.raises(Exception, match="cancelled"):
        attempt.wait(print)
    assert not addon.install.is_ready()
    assert "longtake.offer_set_up" in shown(addon.install.draw)


@posix
def test_a_backend_that_fails_its_self_test_is_no_longer_ready(addon, part):
    home = part("location").home()
    script(home.python, "echo 'No module named longtake'; exit 1")
    home.approve("a GPU", "")
    assert addon.install.is_ready()

    with pytest.raises(RuntimeError, match="No module named longtake"):
        bpy.ops.longtake.set_up()
    assert not addon.install.is_ready()


def test_a_folder_that_cannot_be_written_is_named(monkeypatch, landscape):
    monkeypatch.setenv("LONGTAKE_HOME", str(landscape))
    with pytest.raises(RuntimeError, match=r"wide shot\.mp4.* cannot be used"):
        bpy.ops.longtake.set_up()


@posix
def test_the_user_s_own_python_is_tested_but_never_changed(addon, part, monkeypatch, tmp_path):
    older = script(tmp_path / "python", """echo '{"type": "hello", "version": "0.0.1"}'""")
    monkeypatch.setenv("LONGTAKE_PYTHON", str(older))
    assert addon.install.python() == str(older)

    with pytest.raises(RuntimeError, match=r"is version 0\.0\.1; this add-on needs"):
        bpy.ops.longtake.set_up(repair=True)
    assert not part("location").home().root.exists()


@posix
@pytest.mark.parametrize(("geometry", "commands"), [("loger", ["doctor", "download"]), ("sfm", ["doctor"])])
def test_the_choice_is_kept_and_an_idle_gpu_is_reported(addon, part, monkeypatch, tmp_path, geometry, commands):
    home, asked = part("location").home(), tmp_path / "asked"
    finding = json.dumps({"type": "notice", "message": "Training: PyTorch 2 on CPU, 8 threads"})
    script(home.python, f"echo $4 >> '{asked}'; echo '{finding}'")
    home.approve("", "")
    monkeypatch.setenv("PATH", str(script(tmp_path / "nvidia-smi", "echo GPU 0").parent), prepend=os.pathsep)

    bpy.ops.longtake.offer_set_up(gpu=True, geometry=geometry)

    assert addon.preferences.preferences().geometry == geometry
    assert asked.read_text().split() == commands
    assert "Update the card's driver" in shown(addon.install.draw)


def test_the_dialog_offers_loger_first_and_states_its_terms(part):
    choices = bpy.ops.longtake.offer_set_up.get_rna_type().properties["geometry"]
    assert (choices.default, choices.enum_items.keys()) == ("loger", ["loger", "sfm"])
    with_gpu = shown(part("box").draw_offer, SimpleNamespace(gpu=True))
    assert all(words in with_gpu for words in ("'geometry'", "5.0 GB", "non-commercial", "paid"))
    assert "LoGeR" not in shown(part("box").draw_offer, SimpleNamespace(gpu=False))


@pytest.mark.parametrize(
    ("system", "gpu", "backends", "added"),
    [
        ("linux", True, ["auto", ""], ["ziglang"]),
        ("linux", False, ["cpu", ""], []),
        ("win32", True, ["auto"], ["msvc-runtime"]),
        ("win32", False, [""], ["msvc-runtime"]),
        ("darwin", False, [""], []),
    ],
)
def test_each_system_gets_its_torch_and_pins_for_all_it_needs(part, monkeypatch, system, gpu, backends, added):
    machine, bundle = part("installer.machine"), part("installer.bundle")
    for module in (machine, bundle):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform=system))
    monkeypatch.delenv("UV_TORCH_BACKEND")
    monkeypatch.setenv("PATH", "")  # no compiler

    assert (machine.torch_backends(gpu), machine.missing_packages(gpu)) == (backends, added)
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {re.match(r"[\w-]+", each)[0].replace("_", "-") for each in declared if ";" not in each or system in each}
    pinned = {line.partition("==")[0] for line in bundle.pins(gpu).read_text().splitlines()}
    assert {*needed, *added} <= pinned, "run: python3 run.py lock"


def test_progress_follows_uv_s_downloads_and_the_disk(part):
    downloaded = part("installer.uv").downloaded
    output = "Resolved 9 packages\r\nDownloading torch (3.0GiB)\r\nDownloading av (1024.0MiB)\r\n Downloaded av\r\n"
    assert downloaded("Resolved 9 packages\n", 500) == (0, 0)
    assert downloaded(output, 0) == (0.25, 4 * 2**30)
    assert 0.25 < downloaded(output, 4 * 2**30)[0] < downloaded(output, 99 * 2**30)[0] < 1
    assert downloaded(output + " Downloaded torch\r\n", 0)[0] == 1
