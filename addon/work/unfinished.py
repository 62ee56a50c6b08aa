"""The jobs that were started here and have not run to their end, remembered across Blender's sessions."""

from functools import cache
from pathlib import Path

import bpy

from longtake.job.folder import write_json
from longtake.job.reading import read_json_or_none

from ..preferences import ROOT_PACKAGE


@cache
def jobs() -> list[str]:
    return [each for each in read_json_or_none(_file(), list[str]) or () if Path(each).is_dir()]


def mark(job: Path, is_unfinished: bool) -> None:
    jobs.cache_clear()  # another Blender may have written since
    write_json(_file(), [each for each in jobs() if each != str(job)] + [str(job)] * is_unfinished)
    jobs.cache_clear()


def _file() -> Path:
    return Path(bpy.utils.extension_path_user(ROOT_PACKAGE, create=True)) / "unfinished.json"
