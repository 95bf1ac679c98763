"""Inventing an activation by regularised evolution (Real et al. 2019), and checking that it is really better.

Some rows are set aside first. The others score the generations, and then choose the best invention and the
best known activations by successive halving. Only then do those meet, with fresh seeds, on the rows set
aside.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from lanes.models import activations
from lanes.models.activations import PREDEFINED, Definitions, parse_definition, typed_among
from lanes.models.layouts import ModelName
from lanes.models.sizing import nearest_width
from lanes.searching.candidates import RATES, Candidate, regularisations
from lanes.searching.expressions import MOST_NODES, Expression, is_among, mutated, simplified
from lanes.searching.folds import Folds
from lanes.searching.trials import SHORTEST_RUN, Trainer, Trial
from lanes.searching.verdict import compare, constant_losses, retrain
from lanes.sweeps.comparison.significance import pairs_needed
from lanes.training.halving import successive_halving
from lanes.utils.errors import LanesError
from lanes.utils.watching import stop_requested

LEADERS = 4
_BUILT_IN = {
    "Identity": "z",
    "Sigmoid": "sigmoid(z)",
    "Tanh": "tanh(z)",
    "ReLU": "relu(z)",
    "Sine": "sin(z)",
    "Erf": "erf(z/sqrt(2))",
    "GELU": "z*(1 + erf(z/sqrt(2)))",
    "SiLU": "z*sigmoid(z)",
    "Softplus": "softplus(z)",
    "LeakyReLU": "max(z, 0.01*z)",
}
_RIVALS = (*_BUILT_IN, *(entry.name for entry in PREDEFINED), "LogExp", "Power")
_WIDTH = 18  # of ReLU, whose size all others get: about 400 parameters for two inputs
_POPULATION, _TOURNAMENT, _GENERATION, _DRAWS = 48, 5, 12, 1000
_EVOLUTION, _TUNING, _VERDICT = 0.62, 0.24, 0.14  # shares of the time
_HALVINGS = 4
_RECIPES = (*((rate, "matched") for rate in RATES[1:]), (0.01, "default"))
_COMPILING_SECONDS = 0.04
_NODE_COST = 0.025  # as a share of the gap between the median and the best log loss
_ROUGHLY_ALL = 300  # functions in a default search; a longer one also trains each for longer
_MOST_FUNCTIONS = 1500  # which bounds the memory and the store


class Invention(NamedTuple):
    """`definitions` has the leading inventions, best first. The first is `claimed` if really better."""

    summary: str
    definitions: tuple[str, ...] = ()
    claimed: bool = False
    tried: int = 0


class _Member(NamedTuple):
    expression: Expression
    log_loss: float
    new: bool


class Inventor:
    """`own` names further activations to beat. `watch` gets the leading definitions after each generation."""

    def __init__(
        self,
        trainer: Trainer,
        own: Sequence[str],
        definitions: Definitions,
        seed: int,
        watch: Callable[[tuple[str, ...]], None],
    ) -> None:
        self._trainer, self._watch, self._draw = trainer, watch, random.Random(seed)
        self._known = {name: activations.activation(name, definitions) for name in (*_RIVALS, *own)}
        taken = {name.lower() for name in (*activations.activation_names(), *self._known)}
        names = (f"Invented{number if number > 1 else ''}" for number in count(1))
        self._names = list(islice((name for name in names if name.lower() not in taken), LEADERS))
        self._shapes: list[np.ndarray] = []
        self._members: list[_Member] = []
        self._node_cost = 0.0

    def run(self, folds: Folds, seconds: float) -> Invention:
        self._folds, reserved = folds.reserving()
        if reserved.count < pairs_needed(1):
            return Invention("Nothing was invented: there are too few rows to set some aside for a check.")
        self._trainer.doing = "Inventing activations"
        known = self._evolve(_EVOLUTION * seconds)
        leaders, tried = self._named(self._leaders()), sum(member.new for member in self._members)
        self._trainer.doing = "Tuning the best activations"
        # Rivals are few, so that each is tuned as well as each invention is.
        contests = [list(map(self._candidate, leaders)), known[:LEADERS]]
        finalists = self._tune(contests, _TUNING * seconds) if leaders else []
        self._trainer.doing = "Checking the invention"
        rivals = [trial.candidate for trial in finalists[1:]]
        trials = finalists and retrain(self._trainer, finalists[0], rivals, reserved, _VERDICT * seconds)
        if not trials:
            return Invention("Nothing was invented, since the search ended too soon.", leaders, tried=tried)
        own, rival = trials
        leaders = self._named(map(Expression.parse, dict.fromkeys([own.candidate.define, *leaders])))
        best = leaders[0]
        ratio, p_value, better = compare(own, rival.losses)
        found = (
            f"On rows that did not choose it, it has {ratio:.2g} times the loss of the best known "
            f"activation, {rival.candidate.activations[0]}, equally tuned and of equal size"
        )
        if better and compare(own, constant_losses(own)).better:
            return Invention(f"New activation: {best}. {found} (p = {p_value:.2g}).", leaders, True, tried)
        doubt = "but it does not clearly beat a constant" if better else "which is not clearly better"
        summary = (
            f"Nothing better was found among {tried} new activations. The best was {best}. {found}, {doubt}."
        )
        return Invention(summary, leaders, False, tried)

    def _evolve(self, seconds: float) -> list[Candidate]:
        """Score generations until the time is spent. Return the known activations, best first."""
        trainer, end = self._trainer, self._trainer.spent + seconds
        each = max(SHORTEST_RUN, seconds / _ROUGHLY_ALL / 3)
        plain = [replace(candidate, width=_WIDTH) for candidate in regularisations()]
        ranked = trainer.trials(plain, self._folds, 2, each)
        self._like = ranked[0].candidate if ranked else plain[0]
        self._length = trainer.affordable(trainer.settings(self._like), self._folds, each)
        known = trainer.trials([self._candidate(name) for name in self._known], self._folds, 2, self._length)
        for trial in reversed(known):  # the best are the last to age
            name = trial.candidate.activations[0]
            typed = getattr(self._known[name], "definition", "")
            if text := f"f = {_BUILT_IN[name]}" if name in _BUILT_IN else typed:
                self._is_new(expression := Expression.parse(text))
                self._members.append(_Member(expression, _log_loss(trial), False))
        while not stop_requested() and (children := dict(islice(self._children(), _GENERATION))):
            trainer.spent += _COMPILING_SECONDS * len(children)
            trials = trainer.trials(list(children), self._folds, 2, self._length)
            self._members += [_Member(children[trial.candidate], _log_loss(trial), True) for trial in trials]
            # A longer expression must be better by a margin, which is as wide as the losses' differences are.
            best, median = np.quantile([each.log_loss for each in self._members], [0, 0.5])
            self._node_cost = _NODE_COST * (median - best)
            self._watch(self._named(self._leaders()))
            if trainer.spent > end or len(self._members) > _MOST_FUNCTIONS:
                break
        return [trial.candidate for trial in known]

    def _children(self) -> Iterator[tuple[Candidate, Expression]]:
        """Breed from the latest members. Repeats, dead ends and poles are dropped before any training."""
        population = self._members[-_POPULATION:]
        for _ in range(_DRAWS):
            parent = min(self._draw.choices(population, k=_TOURNAMENT), key=self._score)
            child = mutated(parent.expression, self._draw.choice(population).expression, self._draw)
            if child.size <= max(MOST_NODES, parent.expression.size) and self._is_new(child):
                with suppress(LanesError):
                    yield self._candidate(child.definition(self._names[0])), child

    def _is_new(self, expression: Expression) -> bool:
        if (shape := expression.shape()) is None or is_among(shape, self._shapes):
            return False
        self._shapes.append(shape)
        return True

    def _score(self, member: _Member) -> float:
        return member.log_loss + self._node_cost * member.expression.size

    def _leaders(self) -> list[Expression]:
        """Return the best new expression of each of a few sizes, so that short ones stay in the running."""
        by_size: dict[int, Expression] = {}
        for member in sorted(self._members, key=self._score):
            if member.new and len(by_size) < LEADERS:
                by_size.setdefault(member.expression.size, member.expression)
        return list(map(simplified, by_size.values()))

    def _named(self, expressions: Iterable[Expression]) -> tuple[str, ...]:
        return tuple(each.definition(name) for each, name in zip(expressions, self._names, strict=False))

    def _candidate(self, text: str) -> Candidate:
        """Make a network of the common size from a known activation's name, or from a definition."""
        entry = self._known[text] if text in self._known else parse_definition(text)
        like = self._trainer.settings(self._like).network()
        model, define = ModelName.parse(entry.name, typed_among([entry])), "" if text in self._known else text
        width = nearest_width(model, like, like.parameters)
        return replace(self._like, activations=(entry.name,), width=width, define=define)

    def _tune(self, contests: list[list[Candidate]], seconds: float) -> list[Trial]:
        """Find each contest's best activation, learning rate and initialisation, by successive halving."""
        latest: dict[Candidate, Trial] = {}

        def train(field: list[Candidate], step: int) -> None:
            runs = min(self._folds.count, 1 + step)
            each = max(SHORTEST_RUN, seconds / _HALVINGS / len(field) / runs)
            length = self._trainer.affordable(self._trainer.settings(self._like), self._folds, each)
            latest.update((t.candidate, t) for t in self._trainer.trials(field, self._folds, runs, length))

        def score(candidate: Candidate) -> float:
            size = Expression.parse(candidate.define).size if candidate.define else 0
            return _log_loss(latest[candidate]) + self._node_cost * size if candidate in latest else math.inf

        fields = [
            [replace(each, lr=lr, init=init) for each in contest for lr, init in _RECIPES]
            for contest in contests
        ]
        winners = successive_halving(fields, range(_HALVINGS), train, score)
        return [] if stop_requested() else [latest[each] for each in winners]


def _log_loss(trial: Trial) -> float:
    return float(np.log(trial.losses.clip(1e-30, 1e30)).mean())
