from dataclasses import replace

import pytest

import lanes
from lanes.data import catalogue
from lanes.data.catalogue import SOURCES


@pytest.fixture
def digits_for_mnist(monkeypatch):
    protocol = replace(SOURCES["mnist"].protocol, epochs=2, learning_rates=(0.01,))
    source = replace(SOURCES["mnist"], protocol=protocol, at_hand=lambda: True)
    monkeypatch.setitem(catalogue._BY_SPELLING, "mnist", source)
    digits = replace(lanes.load_data("digits"), notes=("Only 8 by 8 pixels.",))
    monkeypatch.setattr("lanes.training.settings.load_data", lambda *_, **__: digits)
