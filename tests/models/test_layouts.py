from contextlib import suppress

import numpy as np
import pytest
from hypothesis import strategies as st

from lanes import Lane, LaneNet, LanesError, Network
from lanes.data.sets.synthetic import TARGETS
from lanes.models.layouts import ModelName, build_network
from lanes.reference import table
from tests.fuzzing import fuzz


def test_parameter_counts_equal_every_synthetic_row_of_the_thesis():
    rows = table("braendle_results")
    rows = rows[rows.dataset.isin([target.name for target in TARGETS])]
    assert rows.dataset.nunique() == 9
    counts = [build_network(row.model, row.width, row.depth).parameters for row in rows.itertuples()]
    assert counts == rows.parameters.tolist()


def test_parameter_counts_with_batch_norm_equal_the_mnist_rows():
    rows = table("braendle_results").query("dataset == 'mnist'")
    for row in rows.itertuples():
        network = build_network(row.model, row.width, inputs=784, outputs=10, batch_norm=True)
        omitted = (
            2 * row.width if row.model.endswith(("(T)", "(Q)")) else 0
        )  # against the thesis's own formula
        assert network.parameters == row.parameters + omitted


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize(
    "model", ["ReLU-Sine(MM)", "Tanh-Erf-ReLU-Sine(DQL)", "[ReLU:3 | Sine:5] [Tanh:2 > Erf:7]"]
)
def test_the_module_has_as_many_parameters_as_described(model, batch_norm):
    network = build_network(model, 12, inputs=3, outputs=4, batch_norm=batch_norm)
    assert sum(parameter.numel() for parameter in LaneNet(network).parameters()) == network.parameters


@pytest.mark.parametrize(
    ("model", "depth", "text"),
    [
        ("ReLU(B)", 2, "[ReLU:8 > ReLU:8]"),
        ("ReLU-Sine(S)", 4, "[ReLU:8 > ReLU:8 > Sine:8 > Sine:8]"),
        ("ReLU-Sine(E)", 2, "[ReLU:4+Sine:4 > ReLU:4+Sine:4]"),
        ("ReLU-Sine(D)", 2, "[ReLU:4 > ReLU:4 | Sine:4 > Sine:4]"),
        ("ReLU-Sine(MM)", 1, "[ReLU:2 | ReLU:2+Sine:2 | Sine:2]"),
        (
            "ReLU-Sine-Erf-Tanh(DQL)",
            2,
            "[ReLU:2 | Sine:2 | Erf:2 | Tanh:2] [ReLU:2 | Sine:2 | Erf:2 | Tanh:2]",
        ),
    ],
)
def test_layouts_and_their_text(model, depth, text):
    assert str(build_network(model, 8, depth)) == text
    assert Network.parse(text) == build_network(model, 8, depth)


def test_pairs_alternate_within_each_module():
    def applied(network):
        return [layer.segments[0].applied.name for layer in network.hidden]

    assert applied(build_network("LogExp(B)", 4, 4)) == ["Log1p", "Exp", "Log1p", "Exp"]
    assert applied(Network.parse("[Sine:1] [Power:2 > Power:1]")) == ["Sine", "LogAbs", "Exp"]


def test_random_layout_draws_evenly_by_seed():
    first, again, other = (build_network("ReLU-Sine-Tanh(R)", 3000, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    counts = [len(segment.units) for layer in first.hidden for segment in layer.segments]
    np.testing.assert_allclose(counts, 1000, atol=100)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("relu-SINE (d)", "ReLU-Sine(D)"),
        ("Log-Exp (B)", "LogExp(B)"),
        ("log-exp-sine-relu-identity(DQ)", "LogExp-Sine-ReLU-Identity(DQL)"),
        ("tanh", "Tanh(B)"),
    ],
)
def test_spellings(spelling, name):
    assert str(ModelName.parse(spelling)) == name


@pytest.mark.parametrize(
    ("model", "width", "message"),
    [
        ("ReLU-Sinus(D)", 8, "'Sinus'. Did you mean 'Sine'"),
        ("ReLU(X)", 8, "layout 'X'.*Choose from: B, S"),
        ("ReLU-Sine(T)", 9, "takes 3.*has 2.*S, E, R, D, MM"),
        ("ReLU-Sine-Tanh(T)", 32, "Width 32.*multiple of 3. Use 30 or 33"),
        ("ReLU-Sine(MM)", 2, "Width 2.*Use 4"),
        ("ReLU(B)", 0, "width is 0.*from 1"),
        ("ReLU(B)", 60_000, "limit is 200,000,000"),
        ("[ReLU:4 > ReLU:4 | Sine:4]", 8, r"depths \[1, 2\].*Identity"),
        ("[ReLU]", 8, "activation:count"),
    ],
)
def test_bad_models_are_refused_with_a_remedy(model, width, message):
    with pytest.raises(LanesError, match=message):
        build_network(model, width)


def test_lanes_are_found_by_name_or_number():
    network = Network([[Lane.of("ReLU", 3), Lane.of("relu", 5)], [Lane.of("Sine", 2, depth=1)]])
    assert network.lane_names == ("1:ReLU", "1:ReLU#2", "2:Sine")
    assert network.find_lanes(["2:sine", 1]) == (1, 2)
    with pytest.raises(LanesError, match="Choose from: 1:ReLU"):
        network.find_lanes("Tanh")


PIECES = ["ReLU", "Sine", "log", "exp", *"-()[]|>+: DQSRE", "MM", "0", "4", "999999999", "²", "\0"]
WHOLE_PIECES = ["4", "Sine:3", "+Sine:2", " > ReLU:3", " | Tanh:1", "] [Erf:2"]


@fuzz(
    st.text()
    | st.one_of(
        st.lists(st.sampled_from(pieces), max_size=most) for pieces, most in [(PIECES, 14), (WHOLE_PIECES, 3)]
    ).map("".join),
    examples=100,
)
def test_any_text_gives_a_network_or_a_message(text):
    networks = []
    for candidate in (text, f"[{text}]", f"[ReLU:{text}]", f"[ReLU:4{text}]", f"ReLU-{text}(R)"):
        with suppress(LanesError):
            networks.append(build_network(candidate, 12))
    assert [Network.parse(str(network)) for network in networks] == networks
    return any(len(str(network)) > len("[ReLU:444]") for network in networks)
