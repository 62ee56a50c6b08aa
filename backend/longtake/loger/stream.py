"""Running the network along a video, holding one window at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from longtake.geometry.similarity import nearest_rotations
from longtake.job.errors import InputError
from longtake.job.recipe import LogerRecipe
from longtake.job.task import OnProgress
from longtake.loger.merge import merged
from longtake.loger.network import Memory, Network, Outputs
from longtake.loger.windows import PATCH, Prediction, resets_before, spans

# Fastest first. PyTorch would choose flash attention, which takes half as long again on a window.
_ATTENTION = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@torch.inference_mode()
def predict_windows(
    network: Network,
    picture: Callable[[int], np.ndarray],
    count: int,
    recipe: LogerRecipe,
    memory: Memory,
    first: int = 0,
    on_progress: OnProgress = lambda done: None,
) -> Iterator[Prediction]:
    """The raw windows from number `first` on, for `count` frames. At each, `memory` is ready for the next."""
    windows = spans(count, recipe)
    height, width, _ = picture(windows[first].start).shape
    grid = height // PATCH, width // PATCH
    positions, rotary = network.encoder.positions(grid), network.rotary(grid)
    is_gpu = network.device.type == "cuda"

    def on_block(number: int, block: int) -> None:
        on_progress((number - first + (block + 1) / len(network.decoder)) / (len(windows) - first))

    def encoded(pictures: Iterator[np.ndarray]) -> Tensor:
        images = torch.from_numpy(np.stack(list(pictures)))
        images = images.pin_memory().to(network.device, non_blocking=True) if is_gpu else images
        with sdpa_kernel(_ATTENTION, set_priority=True):
            return network.encode(images, positions)

    with ThreadPoolExecutor() as readers:
        tokens = encoded(readers.map(picture, windows[first]))
        for number in range(first, len(windows)):
            is_last = number + 1 == len(windows)
            upcoming = readers.map(picture, () if is_last else windows[number + 1][recipe.overlap :])
            learns = not is_last and not resets_before(number + 1, recipe)
            shared = tokens[recipe.window - recipe.overlap :].clone()
            with sdpa_kernel(_ATTENTION, set_priority=True):
                tokens = network.decode(tokens, rotary, recipe, memory, learns, partial(on_block, number))
                arrived = _sent_to_host(network.outputs(tokens, rotary, grid))
            if not is_last:  # the device encodes the next window while the host deals with this one
                tokens = torch.cat([shared, encoded(upcoming)])
            yield arrived()


def predict_all(network: Network, images: np.ndarray, recipe: LogerRecipe, merge: str | None = None) -> Prediction:
    """Every frame's prediction, in one world."""
    size = images.shape[1:3]
    if images.dtype != np.uint8 or images.shape[3:] != (3,) or not images.size or any(side % PATCH for side in size):
        raise InputError(f"LoGeR takes uint8 images [N, H, W, 3] whose sides are multiples of {PATCH}.")
    whole = Prediction(*(np.empty((len(images), *shape), np.float32) for shape in ((4, 4), (*size, 3), size)))
    windows = predict_windows(network, images.__getitem__, len(images), recipe, Memory())
    with ThreadPoolExecutor(1) as copier:  # so that the device never waits for the host's memory
        start, copied = 0, copier.submit(lambda: None)
        for part in merged(windows, len(images), recipe, merge or network.published_merge):
            copied.result()
            copied = copier.submit(part.copy_into, whole[start : start + len(part.raw)])
            start += len(part.raw)
        copied.result()
    return whole


def _sent_to_host(outputs: Outputs) -> Callable[[], Prediction]:
    """Start the copy, and return what waits for it."""
    host = Outputs(*(each.to("cpu", non_blocking=True) for each in vars(outputs).values()))
    copied = torch.cuda.current_stream().record_event() if outputs.conf.is_cuda else None

    def arrived() -> Prediction:
        if copied:
            copied.synchronize()
        poses = np.tile(np.eye(4), (len(host.conf), 1, 1))
        poses[:, :3, :3] = nearest_rotations(host.rotations.double().numpy())
        poses[:, :3, 3] = host.translations.numpy()
        return Prediction(poses, host.local_points.numpy(), host.conf.numpy())

    return arrived
