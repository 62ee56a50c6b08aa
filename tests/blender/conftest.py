"""The extension as an artist gets it: built, validated and installed from its zip, with the real backend."""

import os
import subprocess
import sys
from pathlib import Path

import bpy
import pytest

from demo.in_blender import install_extension

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session", autouse=True)
def archive():
    assert "LONGTAKE_ZIP" in os.environ, "use `python3 run.py test`, which keeps your own Blender apart"
    archive = Path(os.environ["LONGTAKE_ZIP"])
    install_extension(archive)
    return archive


@pytest.fixture(scope="session")
def addon(archive):
    return sys.modules["bl_ext.user_default.longtake.addon"]


@pytest.fixture(autouse=True)
def default_file():
    bpy.ops.wm.read_homefile()


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """One folder for all the versions of Blender in a run, so that only the first has to train."""
    return Path(os.environ.get("LONGTAKE_TEST_FOOTAGE") or tmp_path_factory.mktemp("footage"))


def film(path, width, height):
    if path.exists():
        return path
    code = f"import sys; from demo.walk import Walk; Walk({width}, {height}, 30, 40).write_video(sys.argv[1])"
    subprocess.run([os.environ["LONGTAKE_PYTHON"], "-c", code, path], check=True, cwd=ROOT)
    return path


@pytest.fixture(scope="session")
def landscape(footage):
    return film(footage / "wide shot.mp4", 256, 144)


@pytest.fixture(scope="session")
def portrait(footage):
    return film(footage / "tall.mp4", 180, 280)


@pytest.fixture(scope="session")
def quick():
    return {"preset": "draft", "steps": 400, "max_splats": 12_000}


@pytest.fixture(scope="session")
def job(archive, landscape, quick):
    """The landscape clip's job, in the folder that the operator picks by itself."""
    assert bpy.ops.longtake.reconstruct(filepath=str(landscape), **quick) == {"FINISHED"}
    return landscape.with_name("wide shot_longtake")


@pytest.fixture
def root(job):
    """The empty of that job, opened in a scene of its own."""
    bpy.ops.longtake.import_result(directory=str(job))
    return bpy.data.objects["wide shot"]


@pytest.fixture
def census():
    """Returns a description of the file that changes if anything is added or the first scene is touched."""
    name = bpy.context.scene.name

    def take():
        scene = bpy.data.scenes[name]
        kinds = ("scenes", "objects", "collections", "pointclouds", "cameras", "curves", "materials", "actions")
        settings = scene.render.resolution_x, scene.render.fps, scene.view_settings.view_transform, scene.frame_end
        return {
            "own": (settings, scene.camera.name, scene.objects.keys()),
            "file": [getattr(bpy.data, kind).keys() for kind in kinds],
            "shown": bpy.context.scene.name,
        }

    return take
