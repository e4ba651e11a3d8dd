"""PyTorch's ways to a mode. torch.mode has no mask, so it is timed without one."""

import torch
from timing import Case, cold_us, serve

# Past 2,048 columns torch.mode spends about 0.25 ms on each row.
MOST_SLOW_ROWS = 1024


def masked_by_scatter(x: torch.Tensor, mask: torch.Tensor, bins: int) -> torch.Tensor:
    counts = torch.zeros(x.shape[0], bins, dtype=torch.int32, device=x.device)
    return counts.scatter_add_(1, x.long(), mask.int()).argmax(1)


def measure(case: Case) -> dict[str, float]:
    if not case.get("peer"):
        return {}
    rows, columns = shape = [int(size) for size in case["shape"]]
    dtype = getattr(torch, case["dtype"])
    x = torch.randint(int(case["low"]), int(case["high"]), shape, dtype=dtype, device="cuda")
    times = {}
    if columns <= 2048 or rows <= MOST_SLOW_ROWS:
        times["torch_mode_us"] = cold_us(lambda: torch.mode(x, 1))
    if case["masked"]:
        mask = torch.randint(0, 2, shape, dtype=torch.bool, device="cuda")
        times["scatter_add_us"] = cold_us(lambda: masked_by_scatter(x, mask, int(case["high"])))
    else:
        times["torch_sort_us"] = cold_us(lambda: torch.sort(x, 1))
    return times


serve(measure)
