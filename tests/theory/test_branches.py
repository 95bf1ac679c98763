import math

import numpy as np
import pytest
import torch

import lanes
from lanes.reference import table
from lanes.theory import mixed
from lanes.theory.committee import Committee
from lanes.theory.matrices import Overlaps, all_directions
from lanes.theory.mixed_critical import lane_transitions
from lanes.theory.stability import block_eigenvalues
from lanes.theory.symmetric import Symmetric


def test_reference_branches():
    for (name, K), rows in table("committee_branches").groupby(["activation", "K"]):
        found = lanes.committee_branches(name, K, alpha=rows.alpha.unique()).to_dataframe().dropna(subset="f")
        assert len(found) == len(rows)
        found = found.loc[list(zip(rows.branch, rows.alpha, strict=True))]
        columns = ["R", "S", "C", "eps_g", "f"]
        np.testing.assert_allclose(found[columns], rows[columns], rtol=2e-9, atol=1e-10)
        assert (found.stability != "unstable").tolist() == rows.stable_full.tolist()
        assert found.gradient.max() < 1e-11


def test_minima_rank_by_free_energy():
    found = lanes.committee_branches("Erf", 3, alpha=[30, 34.3, 35, 40]).stability
    assert found.sel(branch="unspecialised").values.tolist() == ["stable", "stable", "metastable", "unstable"]
    assert found.sel(branch="specialised").values.tolist() == ["", "metastable", "stable", "stable"]


def test_antispecialised_relu_becomes_a_minimum_at_ten_units():
    found = lanes.committee_branches("ReLU", 10, alpha=[7.62080, 7.62082]).sel(branch="antispecialised")
    assert found.stability.values.tolist() == ["unstable", "metastable"]


@pytest.mark.parametrize(("name", "K"), [("Erf", 2), ("ReLU", 2), ("Tanh", 2), ("ReLU", math.inf)])
def test_square_root_above_a_continuous_transition(name, K):
    critical = float(lanes.committee_transition(name, K).alpha_c)
    steps = np.array([-1e-2, -1e-9, 0, 1e-8, 1e-6, 1e-4])
    found = lanes.committee_branches(name, K, alpha=critical * (1 + steps))
    assert (found.delta.isel(alpha=slice(3)).max("branch") == 0).all()
    delta = found.delta.sel(branch="specialised").values[3:]
    np.testing.assert_allclose(np.diff(np.log(delta)) / np.log(100), 0.5, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "K"),
    [("Softplus", 100), ("Sigmoid", 3), ("LogAbs", 4), ("Erf", math.inf), ("Identity", 3), ("Tanh", 1)],
)
def test_default_curves_have_a_stable_state_everywhere(name, K):
    found = lanes.committee_branches(name, K)
    assert (found.stability == "stable").any("branch").all()
    assert all("long_name" in variable.attrs for variable in found.values())


def test_infinity_is_the_limit():
    far, limit = (
        lanes.committee_branches("Erf", K, alpha=120).sel(branch="specialised") for K in (100, "inf")
    )
    np.testing.assert_allclose([far.R, far.eps_g, far.f / 100], [limit.R, limit.eps_g, limit.f], rtol=0.03)


@pytest.mark.parametrize("K", [2, 3, 4, 6])
def test_blocks_and_matrices_agree_with_autograd(K):
    alpha, R, S, C = 30.0, 0.6, 0.03, -0.02
    eye, upper = torch.eye(K, dtype=torch.float64), torch.triu_indices(K, K, 1)

    def f(x):
        r, q = x[: K * K].reshape(K, K), (0 * eye).index_put(tuple(upper), x[K * K :])
        q = q + q.T + eye
        error = 1 / 6 + (torch.asin(q / 2) - 2 * torch.asin(r / 2)).sum() / (K * math.pi)
        return (
            alpha * K * error - torch.logdet(torch.cat([torch.cat([q, r], 1), torch.cat([r.T, eye], 1)])) / 2
        )

    r, q = S + (R - S) * eye, C + (1 - C) * eye
    x = torch.cat([r.flatten(), q[tuple(upper)]])
    hessian = torch.autograd.functional.hessian(f, x).numpy()
    committee = Committee.parse("Erf", K)
    ours = Overlaps(committee, r.numpy()[None], q.numpy()[None]).derivatives(
        np.array([alpha]), all_directions(K)
    )
    np.testing.assert_allclose(ours[0][0], torch.autograd.functional.jacobian(f, x), atol=1e-10)
    np.testing.assert_allclose(ours[1][0], hessian, atol=1e-9)
    state = Symmetric(committee.kernels[0], K, *np.array([[R], [S], [C]]))
    distances = np.abs(np.hstack(block_eigenvalues(state, np.array([alpha]))).T - np.linalg.eigvalsh(hessian))
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-9
    expected = pytest.approx(float(f(x)))
    assert state.free_energy(alpha).item() == expected
    assert lanes.committee_state("Erf", K, R=R, S=S, C=C, alpha=alpha).f.item() == expected


@pytest.mark.parametrize(("name", "K"), [("Erf", 3), ("ReLU", 2), ("ReLU", 6)])
def test_the_mixed_solver_finds_a_lone_lanes_transition(name, K):
    (found,), exact = lane_transitions(Committee.parse(name, K)), lanes.committee_transition(name, K)
    assert found.order == exact.order
    for point in ("alpha_a", "alpha_b", "alpha_c"):
        assert getattr(found, point) == pytest.approx(float(exact[point]), rel=1e-7)


def test_mixed_lanes_specialise_in_turn():
    relu, erf = lanes.committee_transition("ReLU-Erf", 4).alpha_b.values
    found = lanes.committee_branches("ReLU-Erf", 4, alpha=np.outer([relu, erf], [0.9999, 1.0001]).ravel())
    stable = found.branch[(found.stability == "stable").argmax("branch")]
    assert stable.values.tolist() == ["unspecialised", "ReLU", "ReLU", "ReLU+Erf"]
    assert found.gradient.max() < 1e-10
    state = found.sel(branch="ReLU+Erf").isel(alpha=-1)
    profile = lanes.committee_profile("ReLU-Erf", 4, alpha=state.alpha, delta=state.delta.sel(lane="Erf"))
    assert profile.f.sel(lane="Erf").item() == pytest.approx(state.f.item(), abs=1e-10)


def test_mixed_lanes_are_solved_up_to_the_largest_alpha():
    """Near perfect learning, each of the K eigenvalues of Q − RRᵀ falls as 1/α."""
    f = lanes.committee_branches("Tanh-Softplus", 5, alpha=[1e8, 1e9]).f.sel(branch="Tanh+Softplus")
    assert f[1] - f[0] == pytest.approx(5 / 2 * math.log(10), rel=1e-4)


def test_a_mixed_profile_is_found_up_to_the_largest_alpha():
    """With two units a lane, swapping the teachers turns R − S round, so the profile is symmetric."""
    profile = lanes.committee_profile("ReLU-Erf", 4, alpha=[1e3, 1e5, 1e9], delta=[-0.5, 0.5])
    np.testing.assert_allclose(profile.f.sel(delta=-0.5), profile.f.sel(delta=0.5), 1e-10, equal_nan=False)
    assert lanes.plot(profile)


@pytest.mark.parametrize("name", ["ReLU", "Sigmoid"])
def test_the_mixed_solver_finds_a_lone_lanes_profile_at_huge_alpha(name):
    exact = lanes.committee_profile(name, 3, alpha=[1e6, 1e9], delta=0.6).f.values.ravel()
    found = mixed.profile(Committee.parse(name, 3), 0, np.array([1e6, 1e9]), np.array([0.6, 0.6]))
    np.testing.assert_allclose(found, exact, 1e-9, equal_nan=False)


def test_no_mixed_branch_is_lost_at_huge_alpha():
    """Along a branch, the slope of f by α is Kε_g, which falls. So it brackets each step of f."""
    found = lanes.committee_branches("ReLU-Erf", 4, alpha=np.geomspace(1e5, 1e9, 9))
    slope, error = (found.f.diff("alpha") / found.alpha.diff("alpha")).values / 4, found.eps_g.values
    assert ((error[:, 1:] <= slope) & (slope <= error[:, :-1])).all()


@pytest.mark.parametrize("alpha", [0, -1, math.nan, math.inf, [], [[1, 2]], "many"])
def test_bad_alpha(alpha):
    with pytest.raises(lanes.LanesError, match="alpha"):
        lanes.committee_branches("Erf", 2, alpha=alpha)


def test_impossible_overlaps():
    with pytest.raises(lanes.LanesError, match="No weights have these overlaps"):
        lanes.committee_state("Erf", 2, R=0.9, S=0.9)
    with pytest.raises(lanes.LanesError, match="2 × 2"):
        lanes.committee_state("Erf", 2, R=np.zeros((3, 3)))
