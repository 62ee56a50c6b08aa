"""Where the weights are, and on what terms. Light, so that the panel can state them too."""

import hashlib
from contextlib import suppress
from pathlib import Path

from longtake.job.checksums import broken_entries
from longtake.job.errors import InputError
from longtake.job.reading import MALFORMED

REPOSITORY = "Junyi42/LoGeR"
VARIANTS = ("LoGeR_star", "LoGeR")  # the first is used unless a file is chosen
TERMS = (
    f"The LoGeR checkpoint is a 5.0 GB download from huggingface.co/{REPOSITORY}. Its authors give no licence, and it "
    "derives from Pi3's weights, which are for non-commercial use only (CC BY-NC 4.0). For paid work, use SfM."
)

_TAIL = 2**20  # bytes; a PyTorch file ends with a checksum of each of its tensors


def published_name(variant: str) -> str:
    return f"{variant}/latest.pt"


def download_path(variant: str) -> Path:
    from huggingface_hub.constants import HF_HOME

    return Path(HF_HOME) / "longtake" / published_name(variant)


def downloaded(variant: str) -> Path | None:
    """By Longtake, or by another program into Hugging Face's cache. It does not use the network."""
    from huggingface_hub import try_to_load_from_cache

    places = download_path(variant), try_to_load_from_cache(REPOSITORY, published_name(variant))
    return next((Path(each) for each in places if isinstance(each, (str, Path)) and Path(each).is_file()), None)


def find_checkpoint(chosen: str) -> Path | None:
    """The file that the setting names, or else the download."""
    if chosen and not Path(chosen).is_file():
        raise InputError(f"The checkpoint '{chosen}' is not a file.")
    return Path(chosen) if chosen else downloaded(VARIANTS[0])


def required_checkpoint(chosen: str) -> Path:
    if not (path := find_checkpoint(chosen)):
        raise InputError("LoGeR has no checkpoint: get it with `longtake download`, or name a file with --checkpoint.")
    return path


def check_weights(path: Path) -> None:
    """PyTorch writes a checksum for each tensor, but never tests it. A file saved without them fails them all."""
    with suppress(*MALFORMED):  # loading names what is no archive at all
        broken = broken_entries(path)
        if 0 < sum(broken) < len(broken) / 2:
            raise InputError(f"Some weights in '{path}' are damaged; delete it and get it again.")


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL, 0))
        return hashlib.sha256(file.read()).hexdigest()
