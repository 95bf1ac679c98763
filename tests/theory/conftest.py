import pytest

from lanes.models import activations


@pytest.fixture
def own():
    """`own(function)` registers an activation for this test alone, and gives its name."""

    def register(function):
        activations.register_activation("Own", function)
        return "Own"

    return register
