"""PyTorch's ways to a mode. torch.mode has no mask, so it is timed without one."""

import torch
from timing import Case, cold_us, serve

# Past 2,048 columns torch.mode spends about 0.25 ms on each row.
MOST_SLOW_ROWS = 1024
MOST_BINS = 2**31


def masked_by_scatter(x: torch.Tensor, mask: torch.Tensor, bins: int) -> torch.Tensor:
    counts = torch.zeros(x.shape[0], bins, dtype=torch.int32, device=x.device)
    return counts.scatter_add_(1, x.long(), mask.int()).argmax(1)


def measure(case: Case) -> dict[str, float]:
    if not case.get("peer"):
        return {}
    shape = [int(size) for size in case["shape"]]
    dtype, high = getattr(torch, case["dtype"]), int(case["high"])
    x = torch.randint(int(case["low"]), high, shape, dtype=dtype, device="cuda")
    if case.get("skewed"):
        x.masked_fill_(torch.rand(shape, device="cuda") < 0.9, 1)
    x = x.t() if case.get("dim") == 1 else x
    rows, columns = x.shape
    calls = {}
    if columns <= 2048 or rows <= MOST_SLOW_ROWS:
        calls["torch_mode_us"] = lambda: torch.mode(x, 1)
    if not case["masked"]:
        calls["torch_sort_us"] = lambda: torch.sort(x, 1)
    elif rows * high <= MOST_BINS:
        mask = torch.randint_like(x, 2, dtype=torch.bool)
        calls["scatter_add_us"] = lambda: masked_by_scatter(x, mask, high)
    return {name: cold_us(call) for name, call in calls.items()}


serve(measure)
