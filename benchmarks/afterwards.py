"""The commands that use a finished job, on a GPU: their time, and the most that they take of the card."""

import argparse
from pathlib import Path

from benchmarks.common import row, timed
from benchmarks.meter import Card
from longtake.formats.splats import Splats
from longtake.gpu import GB
from longtake.job.folder import Job

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", type=Path)
parser.add_argument("--work", type=Path, default=Path("out/afterwards"))
options = parser.parse_args()
report, edited = Job(options.job).report(), options.work / "edited"

edited.mkdir(parents=True, exist_ok=True)
for name in report["splat_files"]:
    splats = Splats.read(options.job / name)
    splats[splats.opacities > 0.1].write(edited / name)

COMMANDS = {
    "`render`, 30 frames": ("render", "frames", "--frames", *map(str, range(30))),
    "`export`, refitted to sRGB": ("export", "splats.ply"),
    "`export --as mesh`": ("export", "mesh.ply", "--as=mesh"),
    "`retrain`, without opacities under 0.1": ("retrain", "retrained", "--splats", edited),
}

print(f"{report['gaussians']:,} splats in {sum(report['blocks'])} blocks")
row("Command", "Seconds", "GPU, GiB")
for name, (command, output, *flags) in COMMANDS.items():
    card = Card()
    seconds = timed(command, options.job, options.work / output, *flags)
    card.close()
    row(name, f"{seconds:.1f}", f"{card.most / GB:.2f}")
