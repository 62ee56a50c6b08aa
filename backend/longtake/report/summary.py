"""report.json, gathered from the records of the finished stages."""

from typing import Any

from longtake import __version__
from longtake.job.folder import FORMAT_VERSION, REPORT, REPORT_PAGE, Job, write_json, write_text
from longtake.report.page import page

# Always present, with these values until the stage that knows them has finished.
_UNKNOWN: dict[str, Any] = {
    "engine": None,
    "frames": 0,
    "keyframes": 0,
    "keyframes_solved": 0,
    "shots": 0,
    "gaussians": 0,
    "splat_files": [],
}


def publish_report(job: Job, input_name: str) -> None:
    records = job.finished()
    report = {
        "format_version": FORMAT_VERSION,
        "longtake_version": __version__,
        "input": input_name,
        **_UNKNOWN,
        **job.facts(),
        "peak_vram_gb": max((record.facts.get("peak_vram_gb", 0.0) for record in records.values()), default=0.0),
        "seconds": {stage: record.seconds for stage, record in records.items()},
        "warnings": [warning for record in records.values() for warning in record.warnings],
    }
    write_json(job.root / REPORT, report)
    write_text(job.root / REPORT_PAGE, page(job, report))
