"""Every command, operator and export on the CPU, on a small input and on one ten times larger. Run it in Blender."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest.mock import patch

import bpy

from benchmarks.blender_tools import enlarged, timed, tools
from benchmarks.common import row, stopwatch
from demo.in_blender import install_extension

FRAMES, SPLATS, STEPS = 60, 100_000, 5  # of the small inputs; training steps are for each frame
ROOT, BACKEND = Path(__file__).parents[1], os.environ["LONGTAKE_PYTHON"]
PACKAGE = "bl_ext.user_default.longtake"

FILM = "import sys; from demo.campus import Campus; Campus(256, 144, int(sys.argv[1])).write_video(sys.argv[2])"
# Each in a fresh Blender. The wheel takes no `-c`, so the command's function is called as Blender would call it.
ENABLE = f"""import addon_utils
from benchmarks.common import stopwatch
with stopwatch("", lambda _, *seconds: print(*seconds)):
    addon_utils.enable("{PACKAGE}", default_set=True, handle_error=sys.exit)"""
COMMAND = f"""import addon_utils
sys.argv[0] = addon_utils.enable("{PACKAGE}", default_set=True).addon.command.main(sys.argv[1:])"""


def quietly(*line, **options):
    return subprocess.run([*map(str, line)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def in_fresh_blender(code, *arguments):
    """It ends abruptly, since the 4.5 wheel can hang while Python exits."""
    whole = f"import os, sys, bpy\nsys.argv[0] = 0\n{code}\nos._exit(sys.argv[0])"
    return quietly(sys.executable, "-u", "-c", whole, *arguments, cwd=ROOT)


def command(record, label, *arguments):
    with stopwatch(label, record):
        quietly(BACKEND, "-m", "longtake", *arguments, *["--json"] * (arguments != ("--help",)))


def operator(record, name, label="", /, **arguments):
    call = getattr(bpy.ops.longtake, name)
    with timed(label or call.get_rna_type().name, record):
        assert call(**arguments) == {"FINISHED"}


def settings_for(scale):
    frames = scale * FRAMES
    return {"preset": "draft", "device": "cpu", "steps": STEPS * frames, "max_splats": 200 * frames}


def flags_for(scale):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings_for(scale).items()]


def starting(record, scale):
    command(record, "`longtake --help`", "--help")
    command(record, "`longtake doctor`", "doctor")
    record("Enabling the add-on", *map(float, in_fresh_blender(ENABLE).split()[-2:]))


def commands(record, scale):
    run = partial(command, record)
    run("`estimate`", "estimate", "walk.mp4", *flags_for(scale))
    run("`reconstruct --until seed`", "reconstruct", "walk.mp4", "-o", "job", "--until=seed", *flags_for(scale))
    run("`reconstruct`, from there", "reconstruct", "walk.mp4", "-o", "job", *flags_for(scale))
    run("`reconstruct`, with nothing to do", "reconstruct", "walk.mp4", "-o", "job", *flags_for(scale))
    run("`render`", "render", "job", "-o", "pictures", "--device=cpu")
    run("`retrain`", "retrain", "job", "--splats=job", "-o", "retrained", "--device=cpu")
    run("`export`, refitted to sRGB", "export", "job", "-o", "refitted.ply", "--device=cpu")
    for kind, name in {"colmap": "colmap", "plates": "plates", "mesh": "mesh.ply"}.items():
        run(f"`export --as {kind}`", "export", "job", "-o", name, f"--as={kind}", "--device=cpu")
    report = json.loads(Path("job/report.json").read_text())
    print({name: report[name] for name in ("frames", "keyframes", "gaussians", "seconds")})


def headless(record, scale):
    arguments = Path("walk.mp4").absolute(), "-o", Path("headless").absolute(), "--json", *flags_for(scale)
    with stopwatch("`blender -b -c longtake`", record):
        in_fresh_blender(COMMAND, *arguments)


def operators(record, scale):
    addon, run = sys.modules[f"{PACKAGE}.addon"], partial(operator, record)
    with timed("Reconstruct, as a click does it, with previews", record):
        with patch.object(addon.operators.base.Errands, "is_clicked", True):
            bpy.ops.longtake.reconstruct(filepath="walk.mp4", output="clicked", **settings_for(scale))
        while addon.work.desk.desk.errands:  # the wheel runs no timers
            addon.work.desk.desk.advance()
            time.sleep(0.2)
    run("resume", "Resume, with nothing to do", directory="clicked")
    run("export_splats", "Export as SPZ, refitted", filepath="refitted.spz")
    run("export_colmap", directory="clicked_colmap")
    run("export_plates", directory="clicked_plates")
    for name in ("show_footage", "add_shadow_catcher", "retrain"):
        run(name)


def many_splats(record, scale):
    job, run = enlarged(shutil.copytree("job", Path("enlarged")), scale * SPLATS), partial(operator, record)
    for suffix in (".ply", ".spz", ".usdc"):
        command(record, f"`export --blend linear`, {suffix}", "export", job, "-o", f"a{suffix}", "--blend=linear")
    command(record, "`render`, one frame", "render", job, "-o", "pictures", "--frames=0", "--device=cpu")
    run("import_result", directory=str(job))
    tools(Path.cwd(), record)
    for suffix in (".spz", ".usdc"):
        run("export_splats", f"Export as {suffix}, as trained", filepath=f"b{suffix}", blend="linear")
    for count, (name, arguments) in enumerate({"set_scale": {"distance": 2}, "set_ground": {}}.items(), 2):
        select_empties(count)
        run(name, **arguments)
    with timed("Match Scene, Look Through, Show or Hide, and Composite, together", record):
        for name in ("match_scene", "look_through", "toggle", "toggle", "composite"):
            getattr(bpy.ops.longtake, name)()
    run("remove_edit", name="Grade")


def select_empties(count):
    bpy.ops.object.select_all(action="DESELECT")
    for place in [(1, 0, 0.1), (0, 1, 0), (0, 0, 0)][:count]:
        bpy.context.scene.collection.objects.link(empty := bpy.data.objects.new("Mark", None))
        empty.location = place
        empty.select_set(True)
    bpy.context.view_layer.update()


PARTS = {each.__name__: each for each in (starting, commands, headless, operators, many_splats)}


def measure(parts, scale, record):
    """In the working directory."""
    if not Path("walk.mp4").exists():
        quietly(BACKEND, "-c", FILM, scale * FRAMES, Path("walk.mp4").absolute(), cwd=ROOT)
    for name in parts:
        bpy.ops.wm.read_homefile()
        PARTS[name](record, scale)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("out/everything"), help="keeps the films")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="many_splats needs the job of commands"
    )
    options, times = parser.parse_args(), defaultdict(list)
    install_extension(Path(os.environ["LONGTAKE_ZIP"]))
    for scale in (1, 10):
        (folder := options.work.absolute() / str(scale)).mkdir(parents=True, exist_ok=True)
        for name in ("clicked", "enlarged", "headless", *["job"] * ("commands" in options.parts)):
            shutil.rmtree(folder / name, ignore_errors=True)
        with chdir(folder):
            measure(options.parts, scale, lambda label, *seconds: times[label].append(seconds))
    row("Seconds", "Small", "CPU", "Ten times", "CPU", "Growth of CPU")
    for label, (small, large) in times.items():
        row(label, *(f"{each:.2f}" for each in (*small, *large)), f"{large[1] / max(small[1], 0.01):.1f}")


if __name__ == "__main__":
    main()
