"""Telling what an input is, without decoding it."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from longtake.job.errors import InputError

_IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_MODEL_FOLDERS = ("sparse/0", "sparse")


@dataclass(frozen=True)
class Input:
    """A video; or a folder of `images`, which with a `model` is a COLMAP data set."""

    path: Path
    images: tuple[Path, ...] = ()
    model: Path | None = None

    @classmethod
    def at(cls, path: Path) -> "Input":
        if not path.exists():
            raise InputError(f"'{path}' does not exist.")
        if not path.is_dir():
            if path.stat().st_size == 0:
                raise InputError(f"'{path}' is empty; copy the original again.")
            return cls(path)
        model = next((path / name for name in _MODEL_FOLDERS if any((path / name).glob("cameras.*"))), None)
        images = _images(path / "images", "**/*") if model else _images(path)
        if not images and not model:
            images = _images(path / "images")
        if not images:
            where = f"'{path}' has a COLMAP model but its 'images' folder" if model else f"'{path}'"
            raise InputError(
                f"{where} holds no JPEG, PNG, TIFF, WebP or BMP images; convert others, such as HEIC or raw."
            )
        return cls(path, images, model)

    @classmethod
    def of_images(cls, folder: Path) -> "Input":
        if not (found := cls.at(folder)).images:
            raise InputError(f"'{folder}' is a file, not a folder of images.")
        return found

    def fingerprint(self) -> str:
        """Changes with the content alone, so that a job can move to another machine."""
        model_files = sorted(filter(Path.is_file, self.model.glob("[!.]*"))) if self.model else []
        digest = hashlib.sha256()
        for path in [*self.images, *model_files] or [self.path]:
            try:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise InputError(f"'{path}' cannot be read: {error.strerror}.") from None
        return digest.hexdigest()


def _images(folder: Path, pattern: str = "*") -> tuple[Path, ...]:
    """Of those in `folder` that match, leaving out what a file manager or a network drive has put among them."""
    images = (path for path in folder.glob(pattern) if path.suffix.lower() in _IMAGE_SUFFIXES)
    shown = (path for path in images if _is_shown(path.relative_to(folder)) and not path.is_dir())
    return tuple(sorted(sorted(shown), key=_natural_order))


def _is_shown(path: Path) -> bool:
    return not any(part.startswith(".") or part == "@eaDir" for part in path.parts)


def _natural_order(path: Path) -> list[str | int]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
