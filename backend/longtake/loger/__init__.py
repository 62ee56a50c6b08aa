"""LoGeR, the network that predicts cameras and depth one window of frames at a time. Inference only."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


def predict(
    checkpoint: str | PathLike[str],
    images: "np.ndarray",
    *,
    window: int,
    overlap: int,
    reset: int,
    device: str,
    exact: bool = False,
    merge: str | None = None,
    **controls: Any,
) -> dict[str, "np.ndarray"]:
    """`camera_poses` [N, 4, 4], `local_points` [N, H, W, 3] and `conf` [N, H, W], as logits.

    `images` are uint8 [N, H, W, 3], with sides that are multiples of 14. `exact` is float32 throughout.
    `merge` is a value of --scale-mode, by default the one that the checkpoint was published with.
    `controls` are further fields of `LogerRecipe`.
    """
    # Imported here, because the geometry stage uses this package's other half in a process without torch.
    import torch

    from longtake.job.recipe import LogerRecipe
    from longtake.loger.loading import load_network
    from longtake.loger.precision import Precision
    from longtake.loger.stream import predict_all

    recipe, chosen = LogerRecipe(window=window, overlap=overlap, reset=reset, **controls), torch.device(device)
    precision = Precision() if exact else Precision.fast(chosen, recipe.round_angles)
    return vars(predict_all(load_network(Path(checkpoint), chosen, precision), images, recipe, merge))
