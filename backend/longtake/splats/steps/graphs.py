"""Recording GPU work once, to replay it without Python."""

from collections.abc import Callable

import torch
from torch import Tensor

from longtake.gpu import GB

_MOST_WASTE = 2 * GB  # of cached memory that a growing population has left behind


class Recorder:
    """Each recording reuses the last one's memory. `torch.cuda.graph` would free it all and allocate it again."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._result: Tensor | None = None

    def record(self, work: Callable[[], Tensor]) -> None:
        self._result = None
        if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MOST_WASTE:
            self._graph = None
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            graph.capture_begin(self._graph and self._graph.pool(), capture_error_mode="thread_local")
            try:
                self._result = work()
            finally:
                graph.capture_end()
        self._graph = graph

    def replay(self) -> Tensor:
        """What the work returned, overwritten at each call."""
        assert self._graph and self._result is not None
        self._graph.replay()
        return self._result
