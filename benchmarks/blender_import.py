"""How long Blender takes to open a job, with its splats repeated side by side up to a given number."""

import argparse
import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import bpy

from demo.in_blender import install_extension

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", type=Path, help="finished, with one shot in one block")
parser.add_argument("--splats", type=int, default=10_000_000)
parser.add_argument("--blocks", type=int, default=4)
options = parser.parse_args()
install_extension(max(Path("dist").glob("*.zip")))

from longtake.formats.splats import Splats, write_chunks  # noqa: E402
from longtake.job.folder import splats_files  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    job = shutil.copytree(options.job, Path(folder) / "job")
    report = json.loads((job / "report.json").read_text())
    splats, files = Splats.read(job / report["splat_files"][0]), splats_files(0, options.blocks, report["blend"])
    copies = -(-options.splats // (options.blocks * len(splats.means)))
    for row, name in enumerate(files):
        moved = (replace(splats, means=splats.means + (50 * each, 50 * row, 0)) for each in range(copies))  # noqa: RUF005
        write_chunks(job / name, copies * len(splats.means), moved)
    (job / "report.json").write_text(json.dumps(report | {"splat_files": files}))

    began = time.perf_counter()
    bpy.ops.longtake.import_result(directory=str(job))
    shown = [obj.data for obj in bpy.context.evaluated_depsgraph_get().objects if "Splats" in obj.name]
    print(f"{options.blocks * copies * len(splats.means):,} splats in {time.perf_counter() - began:.1f} s,", end=" ")
    print(f"of which the viewport has {sum(len(each.points) for each in shown):,}")
