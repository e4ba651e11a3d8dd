"""flash-linear-attention's forward delta rules, timed, or run on the tensors in a folder.

FLA's autotuning ignores the batch size and the length, and its choices stay in Triton's cache. So
the first case of a kind chooses the configurations of all later ones: put the large cases first.
"""

import sys
import traceback
from contextlib import redirect_stdout
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from fla import ops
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


def read_floats(path: Path, shape: list[int]) -> torch.Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.float32).view(shape)


def write_floats(path: Path, x: torch.Tensor) -> None:
    path.write_bytes(x.float().cpu().numpy().tobytes())


def packing(case: Case) -> Tensors:
    if not case.get("lengths"):
        return {}
    offsets = list(accumulate((int(length) for length in case["lengths"]), initial=0))
    if offsets[-1] != case["shape"][1]:
        raise ValueError(f"the lengths add up to {offsets[-1]}, not to T")
    return {"cu_seqlens": torch.tensor(offsets, dtype=torch.int64, device="cuda")}


def chunk_settings(op: str, head_size: int, strong: bool) -> list[dict[str, Any]]:
    """The settings worth timing. safe_gate promises gates above -5; gated has no such setting."""
    if op == "dplr" and head_size <= 64 and not strong:
        return [{"safe_gate": True, "chunk_size": 64}]
    if op == "kda" and not strong:
        return [{"safe_gate": True}, {}]
    return [{}]


def run_on_folder(case: Case, shape: list[int]) -> None:
    """Uses FLA's default setting, which holds for any gates."""
    folder = Path(case["folder"])
    inputs = {
        name: rounded(name, read_floats(folder / f"{name}.bin", size))
        for name, size in input_shapes(case["op"], shape).items()
    }
    o, state = CHUNKED[case["op"]](**inputs, **packing(case), output_final_state=True)
    write_floats(folder / "o.bin", o)
    write_floats(folder / "state.bin", state)


def best_us(case: Case, shape: list[int]) -> float:
    op, strong = case["op"], bool(case.get("strong"))
    batch, _, heads, head_size = shape
    torch.manual_seed(0)
    inputs = random_inputs(op, shape, strong) | packing(case)
    if case.get("decode"):
        sequences = len(case["lengths"]) if case.get("lengths") else batch
        state = torch.randn(sequences, heads, head_size, head_size, device="cuda")
        kernel, settings = RECURRENT[op], [{"initial_state": state}]
    else:
        kernel, settings = CHUNKED[op], chunk_settings(op, head_size, strong)
    return min(
        cold_us(partial(kernel, **inputs, **setting, output_final_state=True))
        for setting in settings
    )


def measure(case: Case) -> dict[str, float]:
    try:
        # Triton prints its compiler's errors and its autotuner's log on stdout.
        with torch.no_grad(), redirect_stdout(sys.stderr):
            shape = [int(size) for size in case["shape"]]
            if not case.get("folder"):
                return {"fla": best_us(case, shape)}
            run_on_folder(case, shape)
    except Exception:
        print(f"FLA failed on {case.get('op')} {case.get('shape')}:", file=sys.stderr)
        traceback.print_exc()
    return {}


serve(measure)
