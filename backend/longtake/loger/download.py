"""`longtake download`. It keeps a part file of its own, since `hf_hub_download` starts over after an interruption."""

import hashlib
import shutil
import time
from pathlib import Path
from typing import Any

import huggingface_hub
from filelock import FileLock, Timeout
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers
from tqdm import tqdm

from longtake.job.errors import InputError, LongtakeError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.task import throttled
from longtake.loger.checkpoint import REPOSITORY, download_path, downloaded, published_name

# As a third party reports it, so a difference is worth a word but not a refusal.
_KNOWN_HASHES = {"LoGeR_star": "68a0ae71408eb5605b8409296e7d5bf43c87853595766195257af97c5e60373c"}


def download(variant: str, emit: Listener) -> Path:
    target = download_path(variant)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(target.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise InputError("Another Longtake is downloading the checkpoint.") from None
    with lock:
        if path := downloaded(variant):
            return path
        try:
            part = _fetch(variant, target, emit)
        except LongtakeError:
            raise
        except Exception as error:  # the types are those of whichever HTTP library the hub's client uses
            cause = next(filter(None, str(error).splitlines()), type(error).__name__).rstrip(".")
            raise LongtakeError(f"The download failed, and the same command resumes it: {cause}.") from None
        emit(Progress("download", "Checking the file", 1.0))
        with part.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != part.stem:
            part.unlink()
            raise LongtakeError("The download was damaged on its way, and has been removed; try again.")
        if digest != _KNOWN_HASHES.get(variant, digest):
            emit(Notice("This is not the file that Longtake knows of; its authors may have replaced it."))
        return part.replace(target)


def _fetch(variant: str, target: Path, emit: Listener) -> Path:
    """The whole file, named by the SHA-256 that the hub gives for it."""
    url = huggingface_hub.hf_hub_url(REPOSITORY, published_name(variant))
    metadata = huggingface_hub.get_hf_file_metadata(url)
    size, part = metadata.size or 0, target.with_name(Path(f"{metadata.etag}.part").name)
    for other in target.parent.glob("*.part"):
        if other != part or other.stat().st_size > size:  # the hub would refuse to go on from beyond its end
            other.unlink()
    with part.open("ab") as file:
        start, began = file.tell(), time.monotonic()
        if size - start > shutil.disk_usage(target.parent).free:
            raise InputError(f"There is no room for {size / 1e9:.1f} GB in '{target.parent}'; set HF_HOME elsewhere.")

        @throttled
        def report(done: float) -> None:
            left = (time.monotonic() - began) * (1 - done) / (done - start / size)
            emit(Progress("download", "Downloading LoGeR", done, left))

        class Silent(tqdm):
            def __init__(self, **_: Any) -> None:
                super().__init__(disable=True)

            def update(self, n: float | None = 1) -> None:
                if file.tell() > start:
                    report(file.tell() / size)

        http_get(url, file, resume_size=start, headers=build_hf_headers(), expected_size=size, tqdm_class=Silent)
    return part
