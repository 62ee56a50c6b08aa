"""The jobs that were started here and have not run to their end, remembered across Blender's sessions."""

import json
from functools import cache
from pathlib import Path

import bpy

from longtake.job.folder import write_json

from ..preferences import ROOT_PACKAGE


@cache
def jobs() -> list[str]:
    try:
        return [each for each in json.loads(_file().read_bytes()) if Path(each).is_dir()]
    except (FileNotFoundError, ValueError):
        return []


def mark(job: Path, is_unfinished: bool) -> None:
    jobs.cache_clear()  # another Blender may have written since
    write_json(_file(), [each for each in jobs() if each != str(job)] + [str(job)] * is_unfinished)
    jobs.cache_clear()


def _file() -> Path:
    return Path(bpy.utils.extension_path_user(ROOT_PACKAGE, create=True)) / "unfinished.json"
