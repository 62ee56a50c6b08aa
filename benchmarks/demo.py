"""The README's first command from an empty job, once everything is installed: `python3 -m benchmarks.demo`."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.common import row

for environment in ("backend", "blender"):
    subprocess.run([sys.executable, "run.py", environment, "-c", "pass"], check=True)
shutil.rmtree("out/demo", ignore_errors=True)
shutil.rmtree("backend/longtake/splats/kernels/__pycache__", ignore_errors=True)  # a first run compiles them
began = time.perf_counter()
subprocess.run([sys.executable, "run.py", "demo"], check=True)
seconds, report = time.perf_counter() - began, json.loads(Path("out/demo/job/report.json").read_text())

row("Total", "Of which reconstruction", "PSNR", "Device")
row(f"{seconds:.0f} s", f"{sum(report['seconds'].values()):.0f} s", f"{report['holdout_psnr']:.2f}", report["device"])
