"""Set up what is missing under .envs/, then run. Needs only Python 3.11 or later.

python3 run.py demo     reconstruct the bundled clip; leaves a .blend and a picture in out/demo/
python3 run.py test     run the backend's tests, then the add-on's; further arguments go to pytest
python3 run.py build    write the extension to dist/
python3 run.py lint     run ruff and mypy
python3 run.py backend ARGUMENT...    run the backend's Python, as in: backend -m longtake doctor
python3 run.py blender ARGUMENT...    run the bpy wheel's Python, with the extension freshly built;
                                      for an LTS version, start with it, as in: blender 4.5 script.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVS = ROOT / ".envs"
BPY_PYTHONS = {"5.3": "3.13", "5.2": "3.13", "4.5": "3.11"}  # the Python that each version of the bpy wheel needs
LATEST, *LTS = BPY_PYTHONS
NO_TESTS_SELECTED = 5  # pytest's exit code
ABRUPT_PYTEST = "-uc", "import os, pytest; os._exit(pytest.main())"  # the 4.5 wheel can hang while Python exits


def call(*command: str | Path, allow: int = 0, **environment: str) -> None:
    code = subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode
    if code not in (0, allow):
        sys.exit(code)


def python_in(name: str) -> Path:
    return ENVS / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def uv(*arguments: str | Path) -> None:
    if not any(python_in("uv").parent.glob("uv*")):
        venv.create(ENVS / "uv", with_pip=True, clear=True)
        call(python_in("uv"), "-m", "pip", "install", "--quiet", "uv")
    call(python_in("uv"), "-m", "uv", "--quiet", *arguments)


def environment(name: str, python: str | Path, *requirements: str) -> Path:
    if not python_in(name).exists():
        print(f"Setting up the {name} environment; the first time downloads a lot.", flush=True)
        uv("venv", "--clear", "--python", python, ENVS / name)
    uv("pip", "install", "--python", python_in(name), *requirements)
    return python_in(name)


@cache
def backend() -> Path:
    gpu_build = ["--torch-backend=auto"] if os.name == "nt" else []  # PyPI's torch has CUDA on Linux only
    return environment("backend", sys.executable, "--editable=.[ray]", "--group=test", "--group=lint", *gpu_build)


@cache
def blender(version: str = LATEST) -> Path:
    """uv finds or fetches the Python that bpy needs, but cannot see the versions that pyenv keeps inactive."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    python = next(pyenv.glob(f"versions/{BPY_PYTHONS[version]}.*[0-9]/bin/python"), BPY_PYTHONS[version])
    return environment(f"blender-{version}", python, f"bpy=={version}.*", "pytest")


def build() -> Path:
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    archive = ROOT / "dist" / f"{manifest['id']}-{manifest['version']}.zip"
    archive.parent.mkdir(exist_ok=True)
    shutil.rmtree(ROOT / "wheels", ignore_errors=True)
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", "wheels")
    packager = next(blender().parents[1].glob("**/site-packages/bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    call(blender(), packager, "build", "--output-filepath", archive)
    call(blender(), packager, "validate", archive)
    return archive


def in_blender(*arguments: str | Path, version: str = LATEST, allow: int = 0) -> None:
    """Run the bpy wheel's Python with the backend at hand, and apart from the user's own Blender settings."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as resources:
        apart = {"BLENDER_USER_RESOURCES": resources, "LONGTAKE_PYTHON": str(backend())}
        call(blender(version), *arguments, allow=allow, **apart)


def demo() -> None:
    output = ROOT / "out" / "demo"
    in_blender("-m", "demo.in_blender", build(), ROOT / "demo" / "courtyard.mp4", output)
    print(f"Open {output / 'courtyard.blend'} in Blender 5.3, or look at {output / 'courtyard.png'}.")
    print(f"The report is {output / 'job' / 'report.html'}.")


def test(*arguments: str) -> None:
    allow = NO_TESTS_SELECTED if arguments else 0
    call(backend(), "-m", "pytest", "tests/backend", *arguments, allow=allow)
    in_blender("-m", "pytest", "tests/blender", *arguments, allow=allow)
    for version in LTS:
        in_blender(*ABRUPT_PYTEST, "tests/blender", *arguments, "-m", "lts", version=version, allow=NO_TESTS_SELECTED)


def lint() -> None:
    for tool in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]):
        call(backend(), "-m", *tool)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["demo"]:
            demo()
        case ["test", *pytest_arguments]:
            test(*pytest_arguments)
        case ["build"]:
            build()
        case ["lint"]:
            lint()
        case ["backend", *python_arguments]:
            call(backend(), *python_arguments)
        case ["blender", version, *python_arguments] if version in BPY_PYTHONS:
            build()
            in_blender(*python_arguments, version=version)
        case ["blender", *python_arguments]:
            build()
            in_blender(*python_arguments)
        case _:
            sys.exit(__doc__)
