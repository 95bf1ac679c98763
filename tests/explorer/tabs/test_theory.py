import io

import numpy as np
import pandas as pd
import pytest

from lanes import LanesError
from tests.explorer.visiting import run_until


@pytest.fixture
def theory(open_page, monkeypatch):
    """The cards beside the curves take longest, and are left out."""
    monkeypatch.setattr("lanes.explorer.tabs.base.Tab.aside", lambda *_: False)

    def choose(**values):
        page.tabs["theory"].param.update(values)
        return run_until(page).tabs["theory"]

    page = open_page("tab=theory")
    return choose


def test_the_free_energy_gains_a_minimum_at_the_transition(theory):
    def minima(view):
        slopes = np.sign(np.diff(view.profile.data.excess.values))
        return int((np.diff(slopes) > 0).sum())

    assert "Erf with K = 3 specialises with a jump" in theory().statement.text
    view = theory(activation="ReLU", zoom=1)
    assert (view.matrix.hint[:20], minima(view)) == ("theory, at α = 6.247", 2)
    assert minima(theory(alpha=6.243)) == 1
    assert "The Erf lane specialises continuously" in theory(beside="Erf", units="4", zoom=0).statement.text
    assert "A single unit" in theory(beside="none", units="1").profile.note
    assert "K → ∞" in theory(units="inf").statement.text
    with pytest.raises(LanesError, match="simulates up to 10 units"):
        view.simulate()


def test_simulated_points_belong_to_their_settings_and_are_downloaded(theory, downloads, monkeypatch):
    monkeypatch.setattr("lanes.explorer.tabs.theory.tab._POINTS", 2)
    theory(activation="ReLU", units="2").simulate()
    view = theory()
    overlap = view.matrix.data.overlap.values.ravel()
    assert view.matrix.hint.startswith("simulated") and overlap[0] > 0.8 > 0.2 > overlap[1]
    assert theory(start_at="random").matrix.hint.startswith("theory")
    assert theory(start_at="teacher").matrix.hint.startswith("simulated")
    view.curves[0].receive("CSV")
    saved = pd.read_csv(io.BytesIO(downloads[0]))["simulated_eps_g"].dropna()
    assert saved.tolist() == pytest.approx(view.result["eps_g"].values.tolist())


def test_a_link_that_is_opened_in_place_keeps_its_alpha(theory):
    theory(units="2").state.open_link("tab=theory&theory.units=3&theory.alpha=50")
    assert theory().matrix.hint == "theory, at α = 50"
