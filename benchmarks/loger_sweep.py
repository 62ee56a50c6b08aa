"""LoGeR's six controls on one clip, one at a time from their defaults: drift, jitter and confidence."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.common import row
from longtake.job.errors import LongtakeError
from longtake.job.recipe import recipe_for
from longtake.job.settings import Settings, flag, options
from longtake.pipeline import reconstruct

SWEEP = {
    "scale_mode": list(options()["scale_mode"][1].choices),  # first, while the default's windows are in the job
    "window": [16, 32, 48, 96],
    "overlap": [3, 6, 16, 24],
    "reset": [0, 2, 4, 16],
    "base_rate": [0.001, 0.1, 1.0],
    "stride": [1, 2, 5, 10],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("clip", type=Path)
parser.add_argument("--checkpoint", default="", help="by default, the one that `longtake download` got")
parser.add_argument("--stride", type=int, default=0, help="of every row that does not vary it")
parser.add_argument("--work", type=Path, default=Path("out/loger_sweep"))
arguments = parser.parse_args()
defaults = Settings("draft", "loger", until="geometry", checkpoint=arguments.checkpoint, stride=arguments.stride)


def measure(name, settings, **loger):
    recipe = recipe_for(settings)
    recipe = replace(recipe, geometry=replace(recipe.geometry, loger=replace(recipe.geometry.loger, **loger)))
    report = reconstruct(arguments.clip, arguments.work, settings, recipe=recipe).report()
    drift = f"{report['prior_drift']:.1%}" if "prior_drift" in report else "one window"
    jitter = f"{report['prior_jitter']:.2f}°" if report["engine"] == "loger" else "rejected"
    window = "{loger_window} / {loger_overlap}".format(**report)
    row(name, report["keyframes"], window, drift, jitter, f"{report['prior_confidence']:.3f}")
    return report


row("Change", "Keyframes", "Window / overlap", "Drift", "Jitter", "Confidence")
try:
    if measure("none", defaults)["keyframes"] <= defaults.window:
        sys.exit("The keyframes fit in one window, where most controls do nothing; use a longer clip or --stride 1.")
except LongtakeError as error:
    sys.exit(str(error))
changes = [(f"`{flag(name)} {value}`", {name: value}, {}) for name, values in SWEEP.items() for value in values]
for name, settings, loger in [*changes, ("rotary angles not rounded", {}, {"round_angles": False})]:
    try:
        measure(name, replace(defaults, **settings), **loger)
    except LongtakeError as error:
        row(name, error)
