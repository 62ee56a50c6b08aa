"""Splats as USD's ParticleField3DGaussianSplat, in a stage with Z up whose unit is the metre."""

import shutil
import tempfile
from collections.abc import Iterable
from math import isqrt
from pathlib import Path

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdVol, Vt

from longtake.formats.splats import Splats
from longtake.job.errors import InputError, LongtakeError

SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
_REACH = 3.0  # standard deviations within the bounding box


def write(path: Path, suffix: str, chunks: Iterable[Splats]) -> None:
    """USD chooses its encoding by a file's name, so it writes in a folder beside `path`."""
    stage = _stage(Splats(*map(np.concatenate, zip(*(vars(each).values() for each in chunks), strict=True))))
    with tempfile.TemporaryDirectory(prefix=".longtake", dir=path.parent) as folder:
        layer = Path(folder, "splats" + suffix.replace("usdz", "usdc"))
        try:
            stage.GetRootLayer().Export(str(layer))
            if suffix == ".usdz":
                with Sdf.ZipFileWriter.CreateNew(str(layer.with_suffix(suffix))) as package:
                    package.AddFile(str(layer), layer.name)
        except Tf.ErrorException:
            raise LongtakeError(f"USD could not write in '{path.parent}'; is the disk full?") from None
        except UnicodeError:
            raise InputError(f"USD needs a path in UTF-8, which '{path.parent}' is not; choose another.") from None
        shutil.move(layer.with_suffix(suffix), path)


def _stage(splats: Splats) -> Usd.Stage:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.meters)
    field = UsdVol.ParticleField3DGaussianSplat.Define(stage, "/Splats")
    stage.SetDefaultPrim(field.GetPrim())

    vectors, scales = Vt.Vec3fArray.FromNumpy, splats.scales
    xyzw = np.roll(splats.quaternions, -1, axis=1) / np.linalg.norm(splats.quaternions, axis=1, keepdims=True)
    radii = _REACH * scales.max(1, keepdims=True)
    field.CreateExtentAttr(vectors(np.array([(splats.means - radii).min(0), (splats.means + radii).max(0)])))
    field.CreatePositionsAttr(vectors(splats.means))
    field.CreateScalesAttr(vectors(scales))
    field.CreateOrientationsAttr(Vt.QuatfArray.FromNumpy(xyzw))
    field.CreateOpacitiesAttr(Vt.FloatArray.FromNumpy(splats.opacities))
    field.CreateRadianceSphericalHarmonicsDegreeAttr(isqrt(splats.harmonics.shape[1]) - 1)
    coefficients = field.CreateRadianceSphericalHarmonicsCoefficientsAttr(vectors(splats.harmonics.reshape(-1, 3)))
    coefficients.SetMetadata("elementSize", splats.harmonics.shape[1])
    coefficients.SetMetadata("interpolation", UsdGeom.Tokens.vertex)
    return stage
