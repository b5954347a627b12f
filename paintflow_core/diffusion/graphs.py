"""CUDA graphs. A step is some 1,500 small kernels, which Python launches more slowly than a GPU runs them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

KEPT = 8  # graphs; they share their working memory


class Graphs:
    """Records `step(conditions, latents, timestep)` once for each shape of its inputs, and replays it."""

    def __init__(self, step: Callable[[Any, Tensor, Tensor], Tensor]) -> None:
        self._step = step
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()
        self._recorded: dict[tuple[Any, ...], tuple[torch.cuda.CUDAGraph, Any, Tensor]] = {}

    def bind(self, conditions: Any, latents: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """`step` with these conditions, good until the next `bind`. Each call overwrites the last one's result."""
        given = conditions, latents, torch.zeros(1, device=latents.device)
        key = tuple(getattr(leaf, "shape", None) for leaf in tree_leaves(given))
        self._recorded[key] = self._recorded.pop(key) if key in self._recorded else self._record(given)  # now the last
        graph, inputs, output = self._recorded[key]
        if len(self._recorded) > KEPT:
            del self._recorded[next(iter(self._recorded))]
        for slot, leaf in zip(tree_leaves(inputs), tree_leaves(given), strict=True):
            if slot is not None:
                slot.copy_(leaf)

        def replay(latents: Tensor, timestep: Tensor) -> Tensor:
            inputs[1].copy_(latents)
            inputs[2].copy_(timestep)
            graph.replay()
            return output

        return replay

    def _record(self, given: Any) -> tuple[torch.cuda.CUDAGraph, Any, Tensor]:
        inputs, graph = tree_map_only(Tensor, torch.clone, given), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(*inputs)  # cuDNN and cuBLAS choose their kernels, which they cannot do while being recorded
        # Another thread may be using the GPU meanwhile, to cut out a subject.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            output = self._step(*inputs)
        return graph, inputs, output
