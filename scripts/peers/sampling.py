"""PyTorch's sampler: top-k or a sort, filter by p, and draw by exponential noise."""

import torch
from timing import Case, serve, warm_us


def sample(logits: torch.Tensor, top_k: int, top_p: float) -> torch.Tensor:
    ids = None
    values = logits.float()
    if top_k:
        values, ids = values.topk(top_k)
    elif top_p < 1:
        values, ids = values.sort(descending=True)
    weights = values.softmax(1)
    if top_p < 1:
        weights = weights.masked_fill(weights.cumsum(1) - weights >= top_p, 0)
    drawn = (weights / torch.empty_like(weights).exponential_()).argmax(1, keepdim=True)
    return drawn if ids is None else ids.gather(1, drawn)


def measure(case: Case) -> dict[str, float]:
    if not case.get("peer"):
        return {}
    shape = int(case["rows"]), int(case["size"])
    logits = (torch.randn(shape, device="cuda") * 3).to(getattr(torch, case["dtype"]))
    top_k, top_p = int(case.get("top_k", 0)), case.get("top_p", 1)
    return {"torch_warm_us": warm_us(lambda: sample(logits, top_k, top_p))}


serve(measure)
