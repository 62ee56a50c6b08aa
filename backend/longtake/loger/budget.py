"""How long a window fits in memory."""

from dataclasses import replace

from longtake.gpu import GB
from longtake.job.errors import InputError
from longtake.job.recipe import LogerRecipe
from longtake.loger.fast_weights import CHUNK
from longtake.loger.network import SPECIAL_TOKENS, Network
from longtake.loger.windows import PATCH

_SHORTEST_WINDOW = 8  # shorter ones drift visibly
_VALUES_PER_CHANNEL = 37  # alive at once for each of a token's channels, at the precision of products
_SLACK = 1.15  # for the allocator's gaps


class TooLittleMemory(InputError):
    pass


def bytes_needed(network: Network, recipe: LogerRecipe, frames: int) -> float:
    weights = sum(each.nbytes for each in network.parameters())
    fast_weights = sum(each.nbytes for name, each in network.named_parameters() if name.endswith(("w0", "w1", "w2")))
    tokens = min(recipe.window, frames) * (SPECIAL_TOKENS + recipe.pixels // PATCH**2)
    tokens += min(tokens, CHUNK) // 2  # for the chunk that is training the fast weights
    activations = tokens * network.shape.width * _VALUES_PER_CHANNEL * network.precision.products.itemsize
    return weights + _SLACK * (fast_weights + activations)


def fitted_to(allowed: float, network: Network, recipe: LogerRecipe, frames: int) -> LogerRecipe:
    """`recipe` with the longest window that needs no more than `allowed` bytes, and its share of overlap."""
    if bytes_needed(network, recipe, frames) <= allowed:
        return recipe
    for window in range(
        min(recipe.window, max(frames, _SHORTEST_WINDOW)), min(_SHORTEST_WINDOW, recipe.window) - 1, -1
    ):
        shorter = replace(recipe, window=window, overlap=max(recipe.overlap * window // recipe.window, 1))
        if bytes_needed(network, shorter, frames) <= allowed:
            return shorter
    raise TooLittleMemory(
        f"LoGeR needs {bytes_needed(network, shorter, frames) / GB:.1f} GB of memory even with a window of {window}, "
        f"and may use {allowed / GB:.1f}; raise --memory-budget, or use --geometry sfm."
    )
