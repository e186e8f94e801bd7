"""A direct call respects what PyTorch knows of a tensor beyond its memory."""

import sys
import warnings

import numpy as np
import pytest

import tilec

pytestmark = pytest.mark.no_asan

SOURCE = """
kernel double(x: f32[N]) -> (y: f32[N]) grid 1 { store(y, [0], load(x, [0], [64]) * 2); }
kernel double_in_place(x: mut f32[N]) grid 1 { store(x, [0], load(x, [0], [64]) * 2); }
kernel scale(x: f32[N], by_: f32, shift: i32 = 0) -> (y: f32[N]) const SIGN = 1 grid 1 {
    store(y, [0], SIGN * load(x, [0], [64]) * by_ + shift);
}
kernel spoil(x: mut f32[N]) grid 1 { store(x, [0], 0); assert(N == 0, "spoiled"); }
kernel copy(x: T[N]) -> (y: T[N]) grid 1 { store(y, [0], load(x, [0], [64])); }
"""


@pytest.fixture
def kernels(torch, request):
    """They have run on plain tensors, since a kernel checks less of tensors that are like earlier ones."""
    kernels = tilec.compile(SOURCE)
    x, y = torch.ones(
        2, 2, device=request.getfixturevalue("place") if "place" in request.fixturenames else "cpu"
    )
    kernels.double(x)
    kernels.double(x, y)
    kernels.double_in_place(x)
    kernels.scale(x, 2)
    with torch.no_grad():
        kernels.scale(torch.ones(2, requires_grad=True), 2)
    return kernels


@pytest.mark.parametrize("change", ["mut", "output", "after a NumPy array", "failed assert"])
def test_autograd_hears_of_a_changed_tensor(torch, kernels, change):
    y = torch.ones(2, requires_grad=True).exp()
    with torch.no_grad():
        if change == "mut":
            kernels.double_in_place(y[1:])
        elif change == "failed assert":
            with pytest.raises(tilec.KernelAssertionError):
                kernels.spoil(y)
        else:
            kernels.double(torch.ones(2) if change == "output" else np.ones(2, "f4"), y=y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_what_is_not_written_keeps_its_version(torch, kernels, place):
    x, y = torch.ones(2, device=place), torch.ones(3, device=place)
    kernels.double(x)
    kernels.double_in_place.prepare(x)
    with pytest.raises(tilec.ArgumentError):
        kernels.double(x, y)
    assert (x._version, y._version) == (0, 0)
    kernels.double_in_place(x)
    assert x._version == 1


def test_inference_tensors(torch, kernels, place):
    with torch.inference_mode():
        x = torch.ones(2, device=place)
        kernels.double_in_place(x)
    assert x.tolist() == [2, 2]


@pytest.mark.parametrize("through", ["call", "custom_op"])
def test_negated_views(torch, kernels, place, op_name, through):
    double, in_place = kernels.double, kernels.double_in_place
    if through == "custom_op":
        double, in_place = tilec.custom_op(op_name, double), tilec.custom_op(f"{op_name}_mut", in_place)
    z = torch.tensor([1 + 2j, 3 + 4j], device=place)
    assert double(z.conj().imag).tolist() == [-4, -8]
    in_place(z.conj().imag)
    assert z.tolist() == [1 + 4j, 3 + 8j]
    assert double(torch._efficientzerotensor(3, device=place)[1:]).tolist() == [0, 0]


def test_a_negated_output(torch, kernels):
    z = torch.zeros(2, dtype=torch.complex64)
    y = z.conj().imag
    assert kernels.double(torch.ones(2), y) is y
    assert z.tolist() == [-2j, -2j]


def test_tensors_without_memory_are_refused(torch, kernels, place):
    freed = torch.ones(8, device=place)[4:]
    freed.untyped_storage().resize_(0)
    with pytest.raises(tilec.ArgumentError, match="x: the tensor has no memory"):
        kernels.double_in_place(freed)
    with pytest.raises(tilec.ArgumentError, match=r"x: the tensor is torch\.sparse_coo"):
        kernels.double(torch.ones(2, device=place).to_sparse())
    with pytest.raises(tilec.ArgumentError, match="x: the tensor is on meta"):
        kernels.double(torch.ones(3, device="meta")[1:])
    assert kernels.double(torch.ones(0, device=place)).shape == (0,)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_fake_tensors(torch, kernels, device):
    with torch._subclasses.FakeTensorMode():
        x = torch.empty(8, device=device).as_strided([4], [1], 4)
        kernels.double_in_place(x)
        y = kernels.double(x)
    for result in y, kernels.double(x):
        assert (type(result), result.shape, result.device) == (type(x), (4,), x.device)
    with pytest.raises(tilec.ArgumentError, match="FakeTensor is a wrapper"):
        kernels.double.prepare(x)


def three_calls(kernels):
    def function(x):
        y = kernels.scale(x, 1.5, shift=1, SIGN=-1)
        kernels.double_in_place(y[1:])
        return kernels.double(y, y=x.new_empty(x.shape))

    return function


@pytest.mark.parametrize("tracer", ["jit", "real", "fake", "symbolic", "pre_dispatch", "functionalize"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_tracers_see_the_calls(torch, kernels, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    function, example = three_calls(kernels), torch.ones(2)
    if tracer == "jit":
        traced = torch.jit.trace(function, example, check_trace=False)
    elif tracer == "functionalize":
        traced = torch.func.functionalize(function)
    elif tracer == "pre_dispatch":
        traced = make_fx(function, pre_dispatch=True)(example)
    else:
        traced = make_fx(function, tracing_mode=tracer)(example)
    assert traced(torch.tensor([2.0, 4.0])).tolist() == [-4, -20]


def test_subclasses(torch, kernels):
    from torch.testing._internal.two_tensor import TwoTensor

    class Tagged(torch.Tensor):
        pass

    x = torch.tensor([2.0, 4.0])
    pair = three_calls(kernels)(TwoTensor(x, torch.zeros(2)))
    assert (pair.a.tolist(), pair.b.tolist()) == ([-4, -20], [2, 4])
    tagged = three_calls(kernels)(x.as_subclass(Tagged))
    assert (type(tagged), tagged.tolist()) == (Tagged, [-4, -20])


def test_vmap(torch, kernels):
    x = torch.arange(6.0).reshape(2, 3)
    assert torch.equal(torch.vmap(kernels.double, in_dims=1)(x), 2 * x.T)
    assert torch.vmap(three_calls(kernels))(torch.tensor([[2.0, 4], [0, 0]])).tolist() == [[-4, -20], [2, 4]]


@pytest.mark.parametrize("way", ["array", "scalar", "forward mode", "torch.func"])
def test_a_dropped_gradient_warns_once(torch, kernels, way):
    from torch.autograd import forward_ad

    def call():
        x = torch.ones(2)
        if way == "array":
            return kernels.scale(x.requires_grad_(), 2, SIGN=1)
        if way == "scalar":
            return kernels.scale(x, torch.nn.Parameter(torch.tensor(2.0)))
        if way == "torch.func":
            return torch.func.vjp(lambda x: kernels.scale(x, 2), x)[0]
        with forward_ad.dual_level():
            return kernels.scale(forward_ad.make_dual(x, x), 2)

    with pytest.warns(tilec.GradientWarning, match="scale: .* requires a gradient.*custom_op") as caught:
        assert call().tolist() == call().tolist() == [2, 2]
    assert [each.filename for each in caught if each.category is tilec.GradientWarning] == [__file__]


def test_an_operator_that_writes_in_place_warns_too(torch, kernels, op_name):
    with pytest.warns(tilec.GradientWarning, match="x requires a gradient"):
        tilec.custom_op(op_name, kernels.double_in_place)(torch.ones(2, requires_grad=True) + 1)


def test_no_warning_where_no_gradient_is_lost(torch, kernels):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return kernels.double(x)

        @staticmethod
        def backward(ctx, grad):
            return kernels.double(grad)

    x = torch.ones(2, requires_grad=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with torch.no_grad():
            kernels.double(x)
        Double.apply(x).sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_a_plain_call_runs_no_python(torch, kernels, place):
    x, y = torch.ones(5, device=place), torch.ones(5, device=place)
    frames = []
    kernels.double(x, y)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    kernels.double(x, y=y)
    sys.setprofile(None)
    # The CPU's memory may lie too low for its address to be trusted.
    assert frames == [] or (place == "cpu" and frames[0] == "_describe")


def test_narrow_floats(torch, kernels, place):
    bits = torch.tensor([1, 127, 200], dtype=torch.uint8, device=place)
    assert torch.equal(kernels.copy(bits.view(torch.float4_e2m1fn_x2)), bits)
    scales = kernels.copy(bits.view(torch.float8_e8m0fnu))
    assert scales.dtype == torch.float8_e8m0fnu
    assert torch.equal(scales.view(torch.uint8), bits)
