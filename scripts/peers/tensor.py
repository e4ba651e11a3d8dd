"""PyTorch's elementwise operations, casts, transposing copies and reductions."""

from collections.abc import Callable

import torch
from timing import Case, cold_us, serve


def random_tensor(case: Case) -> torch.Tensor:
    rows, columns = (int(size) for size in case["shape"])
    shift = int(case["shift"])
    whole = torch.randn(rows * columns + shift, device="cuda") * 20
    return whole.to(getattr(torch, case["dtype"]))[shift:].view(rows, columns)


def measure(case: Case) -> dict[str, float]:
    x, y = random_tensor(case), random_tensor(case)
    operations: dict[str, Callable[[], object]] = {
        "x + y": lambda: x + y,
        "x * 3 + y, fused": lambda: torch.add(y, x, alpha=3),
        "copy into a view": lambda: y.copy_(x),
        "cast": lambda: x.to(getattr(torch, case["cast"])),
        "transpose": lambda: x.t().contiguous(),
        "sum": x.sum,
        "sum of each row": lambda: x.sum(1),
        "sum of each column": lambda: x.sum(0),
        "argmax of each row": lambda: x.argmax(1),
        "max of each column": lambda: x.amax(0),
    }
    return {"torch_us": cold_us(operations[case["operation"]])}


serve(measure)
