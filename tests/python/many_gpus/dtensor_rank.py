"""One process of test_dtensor: dtensor_rank.py DEVICE RANK RANKS FILE, where the ranks meet at FILE."""

import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode

import tilec

kernels = tilec.compile("""
kernel matmul(a: f32[M, K], b: f32[K, N], bias: f32[N] = none) -> (c: f32[M, N])
    grid cdiv(M, 16), cdiv(N, 16)
{
    let (i, j) = (bid(0), bid(1));
    store(c, [i, j], load(a, [i, 0], [16, 16]) @ load(b, [0, j], [16, 16]) + load(bias, [j], [16]));
}
kernel peaks(x: f32[M, N], more: i32 = 0) -> (peak: U[M], place: i64[M, 1 + more]) const U = f32 grid M {
    let row = load(x[bid(0)], [0], [16], pad = -inf);
    store(peak, [bid(0)], max(row) as U);
    store(place[bid(0)], [0], full([4], argmax(row), i64));
}
kernel center(x: mut f32[M, N]) grid M {
    let row = load(x[bid(0)], [0], [16], pad = -inf);
    store(x[bid(0)], [0], row - max(row));
}
""")
matmul = tilec.custom_op("ranks::matmul", kernels.matmul, parallel=("M", "N"))
product = tilec.custom_op("ranks::product", kernels.matmul, summed=("K",))
peaks = tilec.custom_op("ranks::peaks", kernels.peaks, parallel=("M",))
center = tilec.custom_op("ranks::center", kernels.center, parallel=("M",))

device, rank, ranks, meeting = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
backend = "nccl" if device == "cuda" else "gloo"
dist.init_process_group(backend, init_method=f"file://{meeting}", rank=rank, world_size=ranks)
mesh = init_device_mesh(device, (ranks,))
torch.manual_seed(0)
a, b = torch.randint(-9, 9, (7, 5)).float().to(device), torch.randint(-9, 9, (5, 9)).float().to(device)


def spread(tensor, placement):
    return distribute_tensor(tensor.clone(), mesh, [placement])


def check_local(operator, args, placement, expected):
    """The shards are not equal, and no rank hears from another."""
    with CommDebugMode() as communication:
        result = operator(*args)
    assert communication.get_total_counts() == 0
    # On one device every placement is as good as any other.
    assert result.placements == (placement,) or ranks == 1
    assert torch.equal(result.full_tensor(), expected)


check_local(matmul, (spread(a, Shard(0)), spread(b, Replicate())), Shard(0), a @ b)
check_local(
    matmul, (spread(a, Replicate()), spread(b, Shard(1)), spread(b[0], Shard(0))), Shard(1), a @ b + b[0]
)
check_local(product, (spread(a, Shard(1)), spread(b, Shard(0))), Partial(), a @ b)
assert torch.equal(matmul(spread(a, Shard(1)), spread(b, Shard(0))).full_tensor(), a @ b)

# A split along N is undone first. Scalars and constants change the results' shapes and types.
for placement, more, dtype in (
    (Shard(0), 0, "f32"),
    (Shard(0), 2, "f32"),
    (Shard(0), 2, "i32"),
    (Shard(1), 0, "f32"),
):
    peak, place = peaks(spread(a, placement), more, U=dtype)
    assert peak.dtype == (torch.int32 if dtype == "i32" else torch.float32)
    assert torch.equal(peak.full_tensor().float(), a.amax(1))
    assert torch.equal(place.full_tensor(), a.argmax(1, keepdim=True).expand(-1, 1 + more))

rows = spread(a, Shard(0))
center(rows)
assert torch.equal(rows.full_tensor(), a - a.amax(1, keepdim=True))
with pytest.raises((tilec.ArgumentError, RuntimeError), match="x is changed in place"):
    center(spread(a, Shard(1)))
with pytest.raises(tilec.ArgumentError, match=r"x is a DTensor; tilec\.custom_op"):
    kernels.center(rows)


def remember(ctx, inputs, output):
    ctx.save_for_backward(*inputs[:2])


def backward(ctx, grad):
    left, right = ctx.saved_tensors
    return matmul(grad, right.T), product(left.T, grad)


matmul.register_autograd(backward, setup_context=remember)
for function in matmul, torch.compile(lambda x, y: matmul(x, y), fullgraph=True, backend="aot_eager"):
    left, right = spread(a[:6], Shard(0)).requires_grad_(), spread(b, Replicate()).requires_grad_()
    function(left, right).sum().backward()
    assert torch.equal(left.grad.full_tensor(), b.sum(1).expand(6, -1))
    assert torch.equal(right.grad.full_tensor(), a[:6].sum(0)[:, None].expand(-1, 9))

dist.destroy_process_group()
print("done")
