"""How long Blender takes to open a job and to answer each tool, with its splats repeated up to a given number."""

import argparse
import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import bpy

from benchmarks.common import row, stopwatch
from demo.in_blender import install_extension


def enlarged(job, count, blocks=1):
    """With copies of its splats side by side, `count` in all."""
    from longtake.formats.splats import Splats, write_chunks  # which come with the extension
    from longtake.job.folder import splats_files

    report = json.loads((job / "report.json").read_text())
    splats, files = Splats.read(job / report["splat_files"][0]), splats_files(0, blocks, report["blend"])
    for line, name in enumerate(files):
        copies = (splats[: count // blocks - first] for first in range(0, count // blocks, len(splats)))
        moved = (replace(each, means=each.means + (50 * place, 50 * line, 0)) for place, each in enumerate(copies))  # noqa: RUF005
        write_chunks(job / name, count // blocks, moved)
    (job / "report.json").write_text(json.dumps(report | {"splat_files": files}))
    return job


@contextmanager
def timed(label, record):
    """Until the viewport's geometry is up to date."""
    with stopwatch(label, record):
        yield
        bpy.context.view_layer.update()


def tools(folder, record):
    """Each edit stays on while the next are timed."""
    longtake, root = bpy.ops.longtake, bpy.context.active_object
    with timed("Crop", record):
        longtake.crop()
    with timed("Moving the crop, until it holds them all", record):
        bpy.context.active_object.scale *= 10
    for kind in ("filter", "floaters", "grade"):
        with timed(kind.title(), record):
            longtake.add_edit(kind=kind)
    with timed("Dragging a slider", record):
        bpy.data.node_groups["Filter"].nodes["Group"].inputs["Least Opacity"].default_value = 0.05
    with timed("Turning the scene", record):
        root.rotation_euler, root.scale = (0.1, 0.2, 0.3), (2, 2, 2)
    with timed("Bake Transform", record):
        longtake.bake()
    with timed("Export as PLY", record):
        longtake.export_splats(filepath=str(folder / "edited.ply"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path, help="finished, with one shot in one block")
    parser.add_argument("--splats", type=int, default=1_000_000)
    parser.add_argument("--blocks", type=int, default=1)
    parser.add_argument("--open-only", action="store_true")
    options = parser.parse_args()
    install_extension(Path(os.environ["LONGTAKE_ZIP"]))

    def record(label, wall, processor):
        row(label, f"{wall:.2f} s", f"{processor:.2f} s")

    with tempfile.TemporaryDirectory() as folder:
        job = enlarged(shutil.copytree(options.job, Path(folder) / "job"), options.splats, options.blocks)
        row(f"{options.splats:,} splats in Blender {bpy.app.version_string}", "Time", "CPU")
        with timed("Open Job Folder", record):
            bpy.ops.longtake.import_result(directory=str(job))
        if not options.open_only:
            tools(Path(folder), record)


if __name__ == "__main__":
    main()
