"""Set up what is missing under .envs/, then run. Needs only Python; it finds or fetches the versions that it uses.

python3 run.py demo     reconstruct the bundled clip; leaves a .blend and a picture in out/demo/
python3 run.py test     run the backend's tests, then the add-on's; further arguments go to pytest
python3 run.py build    write the extension to dist/, a zip each for Linux, Windows and macOS
python3 run.py lint     run ruff and mypy
python3 run.py lock     pin the newest versions, for the tests and for the extension's set-up
python3 run.py backend ARGUMENT...    run the backend's Python, as in: backend -m longtake doctor
python3 run.py blender ARGUMENT...    run the bpy wheel's Python, with the extension freshly built;
                                      for an LTS version, start with it, as in: blender 4.5 script.py
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVS = ROOT / ".envs"
PYTHON = (ROOT / ".python-version").read_text().strip()  # the backend's; pycolmap, usd-core and Ray lack 3.15 builds
BPY_PYTHONS = {"5.3": "3.13", "5.2": "3.13", "4.5": "3.11"}  # the Python that each version of the bpy wheel needs
LATEST, *LTS = BPY_PYTHONS
UV = "0.14.1"  # the version that the extension bundles
PLATFORMS = {  # Blender's name for each, the tag of uv's wheel, and uv's name
    "linux": ("linux-x64", "manylinux2014_x86_64", "x86_64-manylinux_2_28"),
    "win32": ("windows-x64", "win_amd64", "x86_64-pc-windows-msvc"),
    "darwin": ("macos-arm64", "macosx_11_0_arm64", "aarch64-apple-darwin"),
}
PINS = Path("addon/install/installer/pins")  # relative, since uv splits the path of a constraints file at spaces
OLDEST_MACOS = "14.0"
NO_TESTS_SELECTED = 5  # pytest's exit code
ABRUPT_PYTEST = "-uc", "import os, pytest; os._exit(pytest.main())"  # the 4.5 wheel can hang while Python exits


def call(*command: str | Path, allow: int = 0, **environment: str) -> None:
    code = subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode
    if code not in (0, allow):
        sys.exit(code)


def python_in(name: str) -> Path:
    return ENVS / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def uv(*arguments: str | Path, **environment: str) -> None:
    if not any(python_in("uv").parent.glob("uv*")):
        venv.create(ENVS / "uv", with_pip=True, clear=True)
        call(python_in("uv"), "-m", "pip", "install", "--quiet", f"uv=={UV}")
    call(python_in("uv"), "-m", "uv", "--quiet", *arguments, allow=0, **environment)


def interpreter(version: str) -> str | Path:
    """uv finds or fetches a Python by its version, but cannot see those that pyenv keeps inactive."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return next(pyenv.glob(f"versions/{version}.*[0-9]/bin/python"), version)


def environment(name: str, python: str, *requirements: str) -> Path:
    if not python_in(name).exists() or f"version_info = {python}" not in (ENVS / name / "pyvenv.cfg").read_text():
        print(f"Setting up the {name} environment; the first time downloads a lot.", flush=True)
        uv("venv", "--clear", "--python", interpreter(python), ENVS / name)
    uv("pip", "install", "--python", python_in(name), *requirements)
    return python_in(name)


@cache
def backend() -> Path:
    gpu_build = ["--torch-backend=auto"] if os.name == "nt" else []  # PyPI's torch has CUDA on Linux only
    wanted = "--editable=.[ray]", "--group=test", "--group=lint", f"--constraints={PINS / sys.platform}-cpu.txt"
    return environment("backend", PYTHON, *wanted, *gpu_build)


@cache
def blender(version: str = LATEST) -> Path:
    return environment(f"blender-{version}", BPY_PYTHONS[version], f"bpy=={version}.*", "pytest")


def uv_wheel(tag: str) -> Path:
    folder = ENVS / "downloads" / f"uv-{UV}-{tag}"
    if not any(folder.glob("*.whl")):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as fresh:
            wanted = f"uv=={UV}", f"--platform={tag}", "--no-deps", "--dest", fresh
            call(python_in("uv"), "-m", "pip", "download", "-qq", *wanted)
            (wheel,) = Path(fresh).iterdir()
            wheel.replace(folder / wheel.name)
    return next(folder.glob("*.whl"))


@cache
def build(system: str = sys.platform) -> Path:
    """Staged apart and moved into place, so that builds and tests can run side by side."""
    platform, tag, _ = PLATFORMS[system]
    packager = next(blender().parents[1].glob("**/site-packages/bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    (dist := ROOT / "dist").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=dist) as temporary:
        stage, manifest = Path(temporary), (ROOT / "blender_manifest.toml").read_text()
        shutil.copytree(ROOT / "addon", stage / "addon", ignore=shutil.ignore_patterns("__pycache__"))
        (stage / PINS / "python.txt").write_text(PYTHON)
        for name in ("__init__.py", "LICENSE"):
            shutil.copy(ROOT / name, stage)
        (stage / "blender_manifest.toml").write_text(f'platforms = ["{platform}"]\n{manifest}')
        uv("build", "--wheel", "--python", interpreter(PYTHON), "--out-dir", stage / "wheels")
        shutil.copy(uv_wheel(tag), stage / "wheels")
        call(blender(), packager, "build", "--split-platforms", "--source-dir", stage, "--output-dir", stage)
        (archive,) = stage.glob("*.zip")
        call(blender(), packager, "validate", archive)
        return archive.replace(dist / archive.name)


def lock() -> None:
    """CUDA's libraries are left out: each build of torch names its own."""
    for system, (_, _, target) in PLATFORMS.items():
        for device in ["cpu"] if system == "darwin" else ["cpu", "cuda"]:
            pins = ROOT / PINS / f"{system}-{device}.txt"
            wanted = ["pyproject.toml", "--group=system", *(["--group=gpu-tested"] if device == "cuda" else [])]
            where = f"--python-platform={target}", f"--python-version={PYTHON}", f"--output-file={pins}"
            how = "--upgrade", "--no-build", "--no-annotate", "--custom-compile-command=python3 run.py lock"
            uv("pip", "compile", *wanted, *where, *how, MACOSX_DEPLOYMENT_TARGET=OLDEST_MACOS)
            pins.write_text(re.sub(r"(?m)^(nvidia|cuda)-.*\n", "", pins.read_text()))


def in_blender(*arguments: str | Path, version: str = LATEST, allow: int = 0) -> None:
    """Run the bpy wheel's Python with the backend and a fresh zip at hand, apart from the user's own Blender."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as resources:
        at_hand = {"LONGTAKE_PYTHON": str(backend()), "LONGTAKE_ZIP": str(build()), "LONGTAKE_HOME": resources}
        call(blender(version), *arguments, allow=allow, BLENDER_USER_RESOURCES=resources, **at_hand)


def demo() -> None:
    output = ROOT / "out" / "demo"
    in_blender("-m", "demo.in_blender", build(), ROOT / "demo" / "courtyard.mp4", output)
    print(f"Open {output / 'courtyard.blend'} in Blender 5.3, or look at {output / 'courtyard.png'}.")
    print(f"The report is {output / 'job' / 'report.html'}.")


def test(*arguments: str) -> None:
    allow = NO_TESTS_SELECTED if arguments else 0
    call(backend(), "-m", "pytest", "tests/backend", *arguments, allow=allow)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as footage:
        os.environ["LONGTAKE_TEST_FOOTAGE"] = footage  # the LTS versions open the jobs that the latest made
        in_blender("-m", "pytest", "tests/blender", *arguments, allow=allow)
        for version in LTS:
            marked = "tests/blender", *arguments, "-m", "lts"
            in_blender(*ABRUPT_PYTEST, *marked, version=version, allow=NO_TESTS_SELECTED)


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
            for system in PLATFORMS:
                build(system)
        case ["lint"]:
            lint()
        case ["lock"]:
            lock()
        case ["backend", *python_arguments]:
            call(backend(), *python_arguments)
        case ["blender", version, *python_arguments] if version in BPY_PYTHONS:
            in_blender(*python_arguments, version=version)
        case ["blender", *python_arguments]:
            in_blender(*python_arguments)
        case _:
            sys.exit(__doc__)
