"""The terms of a polynomial in some of a graph's nodes."""

import itertools

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import POWER

Monomial = tuple[int, ...]


def monomials(nodes: list[int], degree: int) -> list[Monomial]:
    """All up to that degree, from the constant upwards."""
    return [term for d in range(degree + 1) for term in itertools.combinations_with_replacement(nodes, d)]


def product(term: Monomial) -> Unit:
    return Unit(POWER, tuple((node, 1) for node in term))
