"""The bundled clip's proxy mesh against its true ground."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import export, reconstruct, row
from demo.surfaces import in_true_world, landing_heights
from demo.walk import CLIP, Walk
from longtake.formats.cameras import CameraTrack
from longtake.formats.mesh import Mesh

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("--work", type=Path, default=Path("out/proxy_mesh"))
options, flags = parser.parse_known_args()

job, path, walk = options.work / "job", options.work / "mesh.ply", Walk()
reconstruct(CLIP, job, "--preset=draft", *flags)
seconds = export(job, path, "--as=mesh")
mesh = in_true_world(Mesh.read(path), CameraTrack.read(job).world_from_camera, walk.world_from_camera)
heights = 100 * landing_heights(mesh, walk)

row("Triangles", "Time", "Ground covered", "Median height", "Median error", "90th percentile")
errors = (f"{each:.1f} cm" for each in (np.nanmedian(heights), *np.nanquantile(np.abs(heights), [0.5, 0.9])))
row(f"{len(mesh):,}", f"{seconds:.0f} s", f"{np.isfinite(heights).mean():.1%}", *errors)
