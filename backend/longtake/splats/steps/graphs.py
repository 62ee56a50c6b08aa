"""Recording GPU work once, to replay it without Python."""

from collections.abc import Callable

import torch
from torch import Tensor

from longtake.gpu import GB

_MOST_WASTE = 3 * GB  # cached memory that a growing population may leave behind


class Recorder:
    """Each recording reuses the last one's memory. `torch.cuda.graph` would free it all and allocate it again."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._result: Tensor | None = None
        self._cached = 0  # bytes, when there was no waste

    def record(self, work: Callable[[], Tensor]) -> None:
        self._result = None
        allowed = torch.cuda.get_per_process_memory_fraction() * torch.cuda.get_device_properties().total_memory
        # While recording, the allocator cannot free its cache to stay within the budget.
        if _cached() - self._cached > _MOST_WASTE or torch.cuda.memory_reserved() > allowed / 2:
            self._graph = None
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            graph.capture_begin(self._graph.pool() if self._graph else None, capture_error_mode="thread_local")
            try:
                self._result = work()
            finally:
                graph.capture_end()
        self._graph, self._cached = graph, self._cached if self._graph else _cached()

    def replay(self) -> Tensor:
        """What the work returned, overwritten at each call."""
        assert self._graph and self._result is not None
        self._graph.replay()
        return self._result


def _cached() -> int:
    return torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
