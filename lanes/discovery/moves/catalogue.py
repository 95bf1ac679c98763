"""The one list of moves. Each takes a `Context` and yields graphs that are worth fitting."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from lanes.discovery.graph import Graph
from lanes.discovery.moves import factors, growth, pruning, reshaping, short_forms, templates, waves
from lanes.discovery.moves.context import Context, OperatorSet


class Move(NamedTuple):
    """Any round that allows one of the `sets` makes the move, and gives its graphs so many `iterations`."""

    propose: Callable[[Context], Iterator[Graph]]
    sets: OperatorSet
    iterations: int = 20


MOVES = (
    Move(reshaping.outer_functions, OperatorSet.FUNCTIONS),
    Move(factors.new_factors, OperatorSet.FUNCTIONS),
    Move(growth.new_waves, OperatorSet.WAVES),
    Move(growth.new_kinks, OperatorSet.KINKS),
    Move(reshaping.facets, OperatorSet.KINKS),
    Move(growth.whole_polynomials, OperatorSet.POWERS),
    Move(templates.power_laws, OperatorSet.POWER_LAWS),
    Move(templates.quotients, OperatorSet.TEMPLATES, 60),
    Move(templates.inner_quotients, OperatorSet.TEMPLATES, 60),
    Move(waves.wave_products, OperatorSet.TEMPLATES),
    Move(short_forms.short_forms, OperatorSet.TEMPLATES, 25),
    Move(templates.decays, OperatorSet.TEMPLATES, 150),  # exponentials are so alike that they part slowly
    Move(waves.wave_quotients, OperatorSet.TEMPLATES, 40),
    Move(templates.several_waves, OperatorSet.TEMPLATES, 60),
    Move(short_forms.compositions, OperatorSet.COMPOSITIONS, 40),
    Move(pruning.neighbours, OperatorSet.VARIANTS),
    Move(reshaping.substitute, OperatorSet.VARIANTS, 30),
)


def allowed_moves(context: Context, without: Collection[str]) -> list[Move]:
    """List the moves that the context allows, less those of these names."""
    moves = (move for move in MOVES if move.sets & context.allowed and move.propose.__name__ not in without)
    return list(moves) if context.inputs else []
