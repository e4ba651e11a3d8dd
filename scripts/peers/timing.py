"""What the peers share: lt.bench's methods, and cases and results as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

Case = dict[str, Any]
FLUSHED_L2_SIZES = 5


def cold_us(call: Callable[[], object], seconds: float = 0.02) -> float:
    """The median time between two events around one call, after L2 is flushed by reading."""
    words = FLUSHED_L2_SIZES * torch.cuda.get_device_properties(0).L2_cache_size // 4
    flushed = torch.zeros(words, dtype=torch.float32, device="cuda")
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    times: list[float] = []
    deadline = time.monotonic() + seconds
    while len(times) < 3 or (len(times) < 100 and time.monotonic() < deadline):
        flushed.sum()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1e3)
    return statistics.median(times)


def warm_us(call: Callable[[], object], calls: int = 5) -> float:
    """The mean time of some calls in one graph."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop) * 1e3 / calls)


def serve(measure: Callable[[Case], dict[str, float]]) -> None:
    json.dump([measure(case) for case in json.load(sys.stdin)], sys.stdout)
