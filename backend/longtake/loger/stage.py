"""The first half of the geometry stage when LoGeR is its engine: the network, in a process with torch."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path

import numpy as np
import torch

from longtake.gpu import GB, NO_GPU, claim_gpu_memory, peak_vram_gb, release_memory, unless_memory_runs_out
from longtake.job.errors import InputError
from longtake.job.folder import replacing
from longtake.job.task import Facts, OnProgress, Task
from longtake.loger.budget import TooLittleMemory, bytes_needed, fitted_to
from longtake.loger.checkpoint import check_weights, required_checkpoint
from longtake.loger.loading import load_network, outline
from longtake.loger.network import Memory, Network
from longtake.loger.precision import Precision
from longtake.loger.store import WindowStore
from longtake.loger.stream import predict_windows
from longtake.loger.windows import at_model_size, model_size
from longtake.video.images import read_image
from longtake.video.keyframes import Keyframes, image_path

_THRIFT = 0.85  # of the memory that proved too much, for the next attempt
_SNAPSHOT_RATE = 25e6  # bytes of snapshots for each second of work: about a twentieth of the time of a slow disk


def run(task: Task) -> Facts:
    task.begin("Loading LoGeR", 0, 0)
    asked, is_auto = task.recipe.geometry.loger, task.recipe.geometry.engine == "auto"
    has_gpu = task.device != "cpu" and torch.cuda.is_available()
    if task.device == "cuda" and not has_gpu:
        raise InputError(f"The GPU cannot be used: {NO_GPU}.")
    if is_auto and not has_gpu:
        return _left_to_sfm("LoGeR would have had no GPU")

    device, checkpoint = torch.device("cuda" if has_gpu else "cpu"), required_checkpoint(asked.checkpoint)
    store = WindowStore.open(task.job)
    if store and store.key != WindowStore.key_for(task.job, asked, checkpoint):
        store = None
    for path in store.drop_damaged()[:1] if store else ():
        task.warn(f"'{path}' was damaged, so LoGeR has repeated that work.")
    if not (store and store.is_complete):
        try:
            store = _predict(task, store, checkpoint, device)
        except TooLittleMemory:
            if is_auto:
                return _left_to_sfm("LoGeR does not fit in the GPU's memory")
            raise
    if store.recipe.window < asked.window:
        task.warn(
            f"LoGeR's window is {store.recipe.window} keyframes instead of {asked.window}, with an overlap of "
            f"{store.recipe.overlap}, to fit the memory budget; shorter windows drift more."
        )
    return {
        "engine": "loger",
        "engine_reason": "LoGeR ran, since " + ("there is a GPU and a checkpoint." if is_auto else "it was chosen."),
        "loger_window": store.recipe.window,
        "loger_overlap": store.recipe.overlap,
        "peak_vram_gb": peak_vram_gb(device),
    }


def _left_to_sfm(cause: str) -> Facts:
    return {"engine": "sfm", "engine_reason": f"Structure from motion ran, since {cause}."}


def _predict(task: Task, store: WindowStore | None, checkpoint: Path, device: torch.device) -> WindowStore:
    """Finish `store`, or a new one if there is none whose windows fit this device."""
    asked, budget = task.recipe.geometry.loger, task.recipe.train.memory_budget
    precision = Precision.fast(device, asked.round_angles)
    weightless, keyframes = outline(checkpoint, precision), Keyframes.read(task.job.folder("frames"))
    frames = len(keyframes.indices)
    check_weights(checkpoint)
    if device.type == "cpu":
        task.warn("LoGeR runs on the CPU here, hundreds of times slower than on a GPU; SfM is much quicker.")
    size = model_size((keyframes.width, keyframes.height), asked.pixels)

    def picture(view: int) -> np.ndarray:
        return at_model_size(read_image(image_path(task.job.folder("frames"), keyframes.indices[view])), size)

    def claim() -> float:
        return claim_gpu_memory(budget) if device.type == "cuda" else budget * GB or inf

    allowed = claim()
    while True:
        if not store or bytes_needed(weightless, store.recipe, frames) > allowed:
            key = WindowStore.key_for(task.job, asked, checkpoint)
            store = WindowStore.create(task.job, key, fitted_to(allowed, weightless, asked, frames))
        on_progress = task.begin("Predicting cameras and depth", 0, 1)
        with unless_memory_runs_out():
            fill(store, load_network(checkpoint, device, precision), picture, on_progress)
            return store
        release_memory()
        allowed = min(_THRIFT * bytes_needed(weightless, store.recipe, frames), claim())
        task.warn("Memory ran out, so LoGeR starts again with a shorter window.")


def fill(store: WindowStore, network: Network, picture: Callable[[int], np.ndarray], on_progress: OnProgress) -> None:
    """Write the windows that follow the last snapshot. The disk works while the device does."""
    first, memory = 0, Memory()
    if store.snapshot.exists():
        reached, *parts = torch.load(store.snapshot, map_location=network.device, weights_only=True)
        if all(map(Path.exists, store.paths[:reached])):
            first, memory = reached, Memory(*parts)
        del parts
    windows = predict_windows(network, picture, store.frames, store.recipe, memory, first, on_progress)
    with ThreadPoolExecutor(1) as writer:
        written, saved_at = writer.submit(lambda: None), time.monotonic()
        for number, window in enumerate(windows, first):
            written.result()
            written = writer.submit(store.write, number, window)
            if number + 1 < len(store.paths) and (time.monotonic() - saved_at) * _SNAPSHOT_RATE > memory.nbytes:
                written.result()
                with replacing(store.snapshot) as temporary:
                    torch.save((number + 1, memory.fast_weights, memory.caches), temporary)
                saved_at = time.monotonic()
        written.result()
    store.snapshot.unlink(missing_ok=True)
