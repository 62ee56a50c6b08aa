"""Keyframes on their way from the disk to the device: as many as fit stay there, and the rest are decoded ahead."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from longtake.formats.cameras import Pinhole
from longtake.parallel import CORES
from longtake.video.images import Size, read_image, resized
from longtake.video.keyframes import image_path

_FILTERED = 8  # the greatest reduction that gets a proper filter; beyond it, whole pixels are averaged
_THUMBNAIL = 256  # pixels on the long side, up to which a reduction of every photo is kept
_DECODERS = min(CORES, 16)


class Photos:
    def __init__(self, folder: Path, size: Size, kept: Sequence[int], device: torch.device) -> None:
        """The `kept` frames are loaded at once. Evicting any for another would gain nothing, as all take turns."""
        self._folder, self._size, self._device = folder, size, device
        self._pool, self._waiting = ThreadPoolExecutor(_DECODERS), deque[int]()
        self._decoding: dict[int, Future[np.ndarray]] = {}
        self._thumbnails: dict[tuple[int, Pinhole], Tensor] = {}
        self._reductions: dict[Pinhole, dict[int, Tensor]] = {}  # at the last size that was asked for
        self._kept: dict[int, Tensor] = {}
        self.expect(kept)
        self._kept = {frame: self._whole(frame) for frame in kept}

    def expect(self, frames: Sequence[int]) -> None:
        """These will be asked for next, in this order."""
        self._waiting, self._decoding = deque(frame for frame in frames if frame not in self._kept), {}
        self._decode_ahead()

    def pixels(self, frame: int, pinhole: Pinhole) -> Tensor:
        """[3, H, W] uint8 at a camera's size."""
        if max(pinhole.width, pinhole.height) <= _THUMBNAIL:
            if (frame, pinhole) not in self._thumbnails:
                self._thumbnails[frame, pinhole] = reduced(self._whole(frame), pinhole)
            return self._thumbnails[frame, pinhole]
        if frame not in self._kept:
            return reduced(self._whole(frame), pinhole)
        self._reductions = {pinhole: (reductions := self._reductions.get(pinhole, {}))}
        if frame not in reductions:
            reductions[frame] = reduced(self._kept[frame], pinhole)
        return reductions[frame]

    def _whole(self, frame: int) -> Tensor:
        if frame in self._kept:
            return self._kept[frame]
        coming = self._decoding.pop(frame, None)
        self._decode_ahead()
        image = coming.result() if coming else self._decoded(frame)
        return torch.from_numpy(image).to(self._device).permute(2, 0, 1).contiguous()

    def _decode_ahead(self) -> None:
        while self._waiting and len(self._decoding) < 2 * _DECODERS:
            frame = self._waiting.popleft()
            self._decoding[frame] = self._pool.submit(self._decoded, frame)

    def _decoded(self, frame: int) -> np.ndarray:
        return resized(read_image(image_path(self._folder, frame)), self._size)


def reduced(pixels: Tensor, pinhole: Pinhole) -> Tensor:
    """uint8 [3, H, W] at a camera's size."""
    size = pinhole.height, pinhole.width
    if pixels.shape[1:] == size:
        return pixels
    filter = {"mode": "area"} if pixels.shape[2] > _FILTERED * pinhole.width else {"mode": "bicubic", "antialias": True}
    return interpolate(pixels[None].float(), size, **filter)[0].round_().clamp_(0, 255).byte()
