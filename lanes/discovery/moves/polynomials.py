"""The terms of a polynomial in some of a graph's inputs."""

import itertools

import numpy as np

from lanes.discovery.graph import Unit

Monomial = tuple[int, ...]
"""The nodes that are multiplied."""


def monomials(nodes: list[int], degree: int) -> list[Monomial]:
    """All up to that degree, from the constant upwards."""
    return [term for d in range(degree + 1) for term in itertools.combinations_with_replacement(nodes, d)]


def products(nodes: list[int], degree: int) -> list[Unit]:
    """Make a unit of each but the constant."""
    return [Unit.product(*term) for term in monomials(nodes, degree)[1:]]


def monomial_values(terms: list[Monomial], x: np.ndarray) -> np.ndarray:
    """Give the (terms, samples) values at (inputs, samples)."""
    return np.array([x[[node - 1 for node in term]].prod(0) for term in terms])
