"""How long Blender takes to open a job and to answer each tool, with its splats repeated up to a given number."""

import argparse
import json
import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import bpy

from benchmarks.common import row
from demo.in_blender import install_extension

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", type=Path, help="finished, with one shot in one block")
parser.add_argument("--splats", type=int, default=1_000_000)
parser.add_argument("--blocks", type=int, default=1)
parser.add_argument("--open-only", action="store_true")
options = parser.parse_args()
install_extension(Path(os.environ["LONGTAKE_ZIP"]))

from longtake.formats.splats import Splats, write_chunks  # noqa: E402
from longtake.job.folder import splats_files  # noqa: E402


def enlarged(job):
    """With copies of its splats side by side. Returns their number."""
    report = json.loads((job / "report.json").read_text())
    splats, files = Splats.read(job / report["splat_files"][0]), splats_files(0, options.blocks, report["blend"])
    copies = -(-options.splats // (options.blocks * len(splats)))
    for line, name in enumerate(files):
        moved = (replace(splats, means=splats.means + (50 * each, 50 * line, 0)) for each in range(copies))  # noqa: RUF005
        write_chunks(job / name, copies * len(splats), moved)
    (job / "report.json").write_text(json.dumps(report | {"splat_files": files}))
    return options.blocks * copies * len(splats)


@contextmanager
def timed(label):
    """Until the viewport's geometry is up to date."""
    began = time.perf_counter()
    yield
    bpy.context.view_layer.update()
    row(label, f"{time.perf_counter() - began:.2f} s")


def tools(folder):
    """Each edit stays on while the next are timed."""
    longtake, root = bpy.ops.longtake, bpy.context.active_object
    with timed("Crop"):
        longtake.crop()
    with timed("Moving the crop, until it holds them all"):
        bpy.context.active_object.scale *= 10
    for kind in ("filter", "floaters", "grade"):
        with timed(kind.title()):
            longtake.add_edit(kind=kind)
    with timed("Dragging a slider"):
        bpy.data.node_groups["Filter"].nodes["Group"].inputs["Least Opacity"].default_value = 0.05
    root.rotation_euler, root.scale = (0.1, 0.2, 0.3), (2, 2, 2)
    with timed("Bake Transform"):
        longtake.bake()
    with timed("Export as PLY"):
        longtake.export_splats(filepath=str(folder / "edited.ply"))


with tempfile.TemporaryDirectory() as folder:
    count = enlarged(job := shutil.copytree(options.job, Path(folder) / "job"))
    row(f"{count:,} splats in Blender {bpy.app.version_string}", "Time")
    with timed("Open Job Folder"):
        bpy.ops.longtake.import_result(directory=str(job))
    if not options.open_only:
        tools(Path(folder))
