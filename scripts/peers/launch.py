"""The host's time for one launch through CuPy, PyTorch and Triton."""

import statistics
import time
from collections.abc import Callable

import cupy
import torch
import triton
import triton.language as tl
from timing import Case, serve

SOURCE = """extern "C" __global__ void scale(float* x, float s, int n) {
  if (threadIdx.x < n) x[threadIdx.x] *= s;
}"""


@triton.jit
def scale(x: "tl.tensor", s: "tl.tensor", n: "tl.tensor") -> None:
    i = tl.arange(0, 32)
    tl.store(x + i, tl.load(x + i, i < n) * s, i < n)


def host_us(call: Callable[[], object], calls: int, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) * 1e6 / calls)
    return statistics.median(times)


def measure(case: Case) -> dict[str, float]:
    x = torch.zeros(32, device="cuda")
    raw = cupy.RawKernel(SOURCE, "scale")
    arguments = (cupy.zeros(32, dtype=cupy.float32), cupy.float32(2), cupy.int32(32))
    subjects: dict[str, Callable[[], object]] = {
        "CuPy RawKernel": lambda: raw((1,), (32,), arguments),
        "torch.add": lambda: torch.add(x, x, out=x),
        "Triton": lambda: scale[(1,)](x, 2.0, 32),
    }
    return {name: host_us(call, case["calls"], case["rounds"]) for name, call in subjects.items()}


serve(measure)
