"""flash-linear-attention's delta rules, timed, or run on the tensors in a file.

FLA's autotuning ignores the batch size and the length, and its choices stay in Triton's cache. So
the first case of a kind chooses the configurations of all later ones: put the large cases first.
"""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import torch
from fla import ops
from safetensors.torch import load_file, save_file
from timing import Case, cold_us, serve
from torch.nn.functional import logsigmoid, normalize

Tensors = dict[str, torch.Tensor]

CHUNKED = {
    "dplr": ops.chunk_dplr_delta_rule,
    "gated": ops.chunk_gated_delta_rule,
    "kda": ops.chunk_kda,
}
RECURRENT = {
    "dplr": ops.fused_recurrent_dplr_delta_rule,
    "gated": ops.fused_recurrent_gated_delta_rule,
    "kda": ops.fused_recurrent_kda,
}
RWKV7_LOWEST_GATE = -0.6065
STRONG_MEAN_GATE = -8


def input_shapes(op: str, shape: list[int]) -> dict[str, list[int]]:
    if op == "dplr":
        return dict.fromkeys(("q", "k", "v", "a", "b", "gk"), shape)
    gate = shape if op == "kda" else shape[:3]
    return {"q": shape, "k": shape, "v": shape, "g": gate, "beta": shape[:3]}


def rounded(name: str, x: torch.Tensor) -> torch.Tensor:
    return x.to(device="cuda", dtype=torch.float32 if name == "g" else torch.bfloat16)


def random_inputs(op: str, shape: list[int], strong: bool) -> Tensors:
    x = {name: torch.randn(size, device="cuda") for name, size in input_shapes(op, shape).items()}
    x["q"], x["k"] = normalize(x["q"], dim=-1), normalize(x["k"], dim=-1)
    if op == "dplr":
        kk = normalize(x["a"], dim=-1)
        x["a"], x["b"] = -kk, kk * x["b"].sigmoid()
        x["gk"] = RWKV7_LOWEST_GATE * x["gk"].sigmoid()
    else:
        x["g"], x["beta"] = logsigmoid(x["g"]) / 4, x["beta"].sigmoid()
    if strong:
        x["gk" if op == "dplr" else "g"].exponential_().mul_(STRONG_MEAN_GATE)
    return {name: rounded(name, tensor) for name, tensor in x.items()}


def chunk_settings(op: str, head_size: int, strong: bool) -> list[dict[str, Any]]:
    """The settings worth timing. Those that promise bounded gates are faster; gated has none."""
    if op == "dplr" and not strong:
        return [{"safe_gate": True, "chunk_size": 64}] + ([{}] if head_size > 64 else [])
    if op == "kda" and not strong:
        return [{"safe_gate": True}, {}]
    return [{}]


def run_on_file(case: Case) -> None:
    """Uses FLA's default setting, which holds for any gates."""
    o, _ = CHUNKED[case["op"]](**load_file(case["path"], "cuda"), output_final_state=True)
    save_file({"o": o.contiguous()}, case["path"])


def with_backward(forward: Callable[[], Any], inputs: Tensors) -> Callable[[], object]:
    leaves = [x.requires_grad_() for x in inputs.values()]
    d_o = torch.randn_like(inputs["v"])
    return lambda: torch.autograd.grad(forward()[0], leaves, d_o)


def best_us(case: Case, shape: list[int]) -> float:
    op, strong = case["op"], bool(case.get("strong"))
    batch, _, heads, head_size = shape
    torch.manual_seed(0)
    inputs = random_inputs(op, shape, strong)
    if case.get("decode"):
        state = torch.randn(batch, heads, head_size, head_size, device="cuda")
        kernel, settings = RECURRENT[op], [{"initial_state": state}]
    else:
        kernel, settings = CHUNKED[op], chunk_settings(op, head_size, strong)
    if case["backward"]:
        settings += [{**setting, "disable_recompute": True} for setting in settings]
    times = []
    for setting in settings:
        call = partial(kernel, **inputs, **setting, output_final_state=True)
        try:
            times.append(cold_us(with_backward(call, inputs) if case["backward"] else call))
        except Exception as error:  # such as a chunk too large for shared memory
            print(f"FLA refused {op} {shape} with {list(setting)}: {error}", file=sys.stderr)
    return min(times)


def measure(case: Case) -> dict[str, float]:
    try:
        # Triton prints its compiler's errors and its autotuner's log on stdout.
        with redirect_stdout(sys.stderr):
            if case.get("peer"):
                return {"fla_us": best_us(case, [int(size) for size in case["shape"]])}
            if case.get("path"):
                run_on_file(case)
    except Exception:
        print(f"FLA failed on {case.get('op')} {case.get('shape')}:", file=sys.stderr)
        traceback.print_exc()
    return {}


serve(measure)
