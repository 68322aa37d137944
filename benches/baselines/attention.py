"""PyTorch's fused attention in bf16. benches/gpu/script.rs starts this, and sends it a line of JSON for each case."""

import json
import sys
from pathlib import Path

try:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention
except ImportError:
    torch = None


def median_ms(run, method):
    """Times `run` as benches/gpu/harness.rs times hipr."""
    run()
    torch.cuda._sleep(method["hold_back"])
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(1 + method["warm_up"] + method["runs"])]
    marks[0].record()
    for mark in marks[1:]:
        run()
        mark.record()
    torch.cuda.synchronize()
    times = [start.elapsed_time(end) for start, end in zip(marks, marks[1:])]
    return sorted(times[method["warm_up"] :])[method["runs"] // 2]


def answer(request):
    """Reads the files `q`, `k` and `v` in the request's folder, times one back end on them, and writes its result to `out`."""
    if torch is None:
        return {"skipped": "python3 has no PyTorch 2.3 or later"}
    if not torch.cuda.is_available():
        return {"skipped": "PyTorch sees no GPU"}
    if request["backend"] == "CUDNN_ATTENTION" and torch.version.cuda is None:
        return {"skipped": "the baseline is NVIDIA's own"}
    torch.cuda.set_device(request["method"]["device"] or 0)
    folder = Path(request["folder"])
    files = (bytearray((folder / name).read_bytes()) for name in "qkv")
    q, k, v = (torch.frombuffer(data, dtype=torch.bfloat16).reshape(request["shape"]).cuda() for data in files)

    def run():
        return scaled_dot_product_attention(q, k, v, is_causal=request["is_causal"])

    # With one back end allowed, PyTorch fails where it would otherwise fall back to a slower one.
    with torch.inference_mode(), sdpa_kernel(getattr(SDPBackend, request["backend"])):
        ms = median_ms(run, request["method"])
        result = bytearray(q.numel() * q.element_size())
        torch.frombuffer(result, dtype=torch.bfloat16).copy_(run().flatten())
    (folder / "out").write_bytes(result)
    return {"ms": ms}


for line in sys.stdin:
    try:
        reply = answer(json.loads(line))
    except Exception as error:
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
