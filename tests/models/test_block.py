import copy
import io
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import lanes
from lanes import LaneBlock, LanesError
from lanes.models.activations import BUILT_IN

WAVE = "Wave = z + sin(a*z)/b, a = 1.5, b = 2"
EVERY = "[" + " | ".join(f"{each.name}:2 > {each.name}:2" for each in BUILT_IN) + " | Wave:2 > Wave:2]"


@pytest.fixture
def block():
    torch.manual_seed(0)
    return LaneBlock(5, 3, EVERY, define=WAVE, gated=True)


def test_one_lane_is_the_plain_block():
    block, plain = (
        LaneBlock(5, 3, "GELU", 8, depth=1),
        nn.Sequential(nn.Linear(5, 8), nn.GELU(), nn.Linear(8, 3)),
    )
    plain.load_state_dict(dict(zip(plain.state_dict(), block.state_dict().values(), strict=True)))
    x = torch.randn(4, 6, 5)
    torch.testing.assert_close(block(x), plain(x))


def test_lanes_and_learnt_shapes_follow_their_formula():
    block, x = LaneBlock(5, 3, "ReLU-Wave(D)", 4, depth=1, define=WAVE), torch.randn(7, 5)
    weights = {name: value.detach().requires_grad_() for name, value in block.named_parameters()}
    w1, b1, w2, b2, (a, b) = weights.values()
    z = x @ w1.T + b1
    expected = torch.cat([z[:, :2].relu(), z[:, 2:] + torch.sin(a * z[:, 2:]) / b], 1) @ w2.T + b2
    assert (a.tolist(), b.tolist()) == ([1.5, 1.5], [2, 2])
    torch.testing.assert_close(block(x), expected)
    found = torch.autograd.grad(block(x).square().sum(), list(block.parameters()))
    torch.testing.assert_close(found, torch.autograd.grad(expected.square().sum(), list(weights.values())))


@given(
    st.lists(st.integers(0, 3), max_size=3),
    st.sampled_from(["ReLU-Sine(D)", "ReLU-Sine(MM)", "Tanh-Snake(R)", "Tanh-Identity-ReLU-Sine(DQL)"]),
    st.booleans(),
)
def test_any_leading_dimensions_give_what_a_lanenet_does_row_by_row(shape, model, batch_norm):
    block, x = LaneBlock(5, 3, model, 8, batch_norm=batch_norm).eval(), torch.randn(*shape, 5)
    net = lanes.LaneNet(block.network).eval()
    net.load_state_dict(block.state_dict())
    torch.testing.assert_close(block(x), net(x.reshape(-1, 5)).reshape(*shape, 3))


def test_weights_follow_torchs_seed_and_a_state_fits_any_block():
    def seeded(seed):
        torch.manual_seed(seed)
        return LaneBlock(5, 3, "ReLU-Sine(R)"), LaneBlock(5, 3, "ReLU-Sine(R)")

    (first, second), (again, _), (other, _), x = seeded(1), seeded(1), seeded(2), torch.randn(4, 5)
    assert first.training and torch.equal(first(x), again(x))
    assert not torch.equal(first(x), second(x)) and not torch.equal(first(x), other(x))
    other.load_state_dict(first.state_dict())
    assert torch.equal(first(x), other(x))


def test_it_compiles_to_one_graph(block):
    x = torch.randn(4, 6, 5)
    outputs = [module(x) for module in (torch.compile(block, fullgraph=True, backend="eager"), block)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), list(block.parameters())) for y in outputs))


def test_it_exports_for_any_batch_size(block):
    program = torch.export.export(
        block, (torch.randn(4, 6, 5),), dynamic_shapes=({0: torch.export.Dim("n")},)
    )
    x = torch.randn(9, 6, 5)
    torch.testing.assert_close(program.module()(x), block(x))


def test_autocast_and_other_types(block):
    x = torch.randn(4, 6, 5)
    with torch.autocast("cpu"):
        y = block(x)
    assert y.dtype == torch.bfloat16
    torch.testing.assert_close(y.float(), block(x), atol=0.03, rtol=0.03)
    y.sum().backward()
    assert all(each.grad.dtype == torch.float32 and each.grad.isfinite().all() for each in block.parameters())
    assert block.double()(x.double()).dtype == torch.float64


def test_it_can_be_copied_and_saved_whole(block):
    torch.save(block, file := io.BytesIO())
    x = torch.randn(4, 5)
    for twin in copy.deepcopy(block), torch.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert torch.equal(twin(x), block(x))


def test_the_gated_form_is_swiglu():
    block, x = LaneBlock(5, 3, "SiLU", depth=1, parameters=500, gated=True), torch.randn(4, 6, 5)
    w1, b1, w2, b2, v, c = block.parameters()
    torch.testing.assert_close(block(x), (nn.functional.silu(x @ w1.T + b1) * (x @ v.T + c)) @ w2.T + b2)
    assert sum(each.numel() for each in block.parameters()) == 498  # 15 for each unit, and 3


@pytest.mark.parametrize(("model", "gated", "depth"), [("SiLU", False, 20), ("ReLU-Tanh(D)", True, 2)])
def test_the_matched_initialisation_keeps_the_signals_size(model, gated, depth):
    block, sizes = LaneBlock(16, 16, model, 64, depth=depth, init="matched", gated=gated, seed=0), []
    for layer in [*block.layers[1:-1], *block.gates]:
        layer.register_forward_hook(lambda _, __, z: sizes.append(z.square().mean().sqrt().item()))
    block(torch.randn(500, 16, generator=torch.Generator().manual_seed(0)))
    assert sizes == pytest.approx([1] * (depth - 1 + gated * depth), rel=0.35)


def test_learnt_shapes_of_a_block_and_of_an_activation():
    block, alone = LaneBlock(5, 3, "ReLU-Snake(D)", 4, depth=1, gated=True), lanes.Activation("Snake", 2)
    for module, shapes in (block, block.shapes["0_1"]), (alone, alone.shapes):
        shapes.data[:] = torch.tensor([2.0, 3.0])
        found = lanes.learnt_shapes(module)
        assert found.learnt.values.tolist() == [[2], [3]]
        np.testing.assert_allclose(found.value[1], found.z + np.sin(3 * found.z) ** 2 / 3)


def test_an_activation_alone_learns_a_parameter_for_each_channel():
    ours, torchs, z = lanes.Activation("PReLU", units=3, dim=1), nn.PReLU(3), torch.randn(2, 3, 4, 5)
    for module in ours, torchs:
        module(z).square().sum().backward()
        torch.optim.SGD(module.parameters(), 0.01).step()
    torch.testing.assert_close(ours.shapes[0], torchs.weight)
    torch.testing.assert_close(ours(z), torchs(z))


def test_activations_alone_are_copied_saved_and_compiled():
    model = nn.Sequential(lanes.Activation(WAVE, 5), lanes.Activation("leakyrelu"), lanes.Activation("Snake"))
    assert [tuple(each.shape) for each in model.parameters()] == [(2, 5), (1, 1)]
    z = torch.randn(4, 5)
    hidden = nn.functional.leaky_relu(z + torch.sin(1.5 * z) / 2)
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)), compiled:
        torch.testing.assert_close(twin(z), hidden + hidden.sin() ** 2)


def test_parameters_chooses_the_width():
    # 5 inputs and 3 outputs give n²/2 + 10n + 3.
    block = LaneBlock(5, 3, parameters=400)
    assert (block.network.width, sum(each.numel() for each in block.parameters())) == (20, 403)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: LaneBlock(5, 3)(torch.ones(2, 6)), r"shape \(\.\.\., 5\)"),
        (lambda: LaneBlock(5, 3, init="he"), "matched"),
        (lambda: lanes.Activation("Snake", 4)(torch.ones(2, 5)), "should hold 4 units"),
        (lambda: lanes.Activation("LogExp"), "pair"),
        (lambda: LaneBlock(0, 3), "inputs is 0"),
        (lambda: LaneBlock(5, 3, width=7), "7"),
        (lambda: LaneBlock(5, 3, "[ReLU:4]", parameters=99), "has its own"),
    ],
)
def test_a_slip_gets_its_remedy(slip, message):
    with pytest.raises(LanesError, match=message):
        slip()
