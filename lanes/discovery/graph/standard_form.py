"""One way of writing a fitted network, among those that are the same function."""

import math

import numpy as np

from lanes.discovery.graph import operators
from lanes.discovery.graph.fitting import Fit, evaluate
from lanes.discovery.graph.graph import Graph, Unit
from lanes.discovery.graph.operators import EXP, GAUSS, LINEAR, LOG, OPERATORS, POWER, SIGMOID, SINE, STEP


def standardised(fit: Fit) -> Fit:
    """The same function, with one choice made wherever weights can trade off against each other."""
    try:
        standard = evaluate(_standard_graph(fit), fit.samples)
    except (OverflowError, ValueError):  # its weights would leave the range of floats
        return fit
    return standard if standard.loss < math.inf else fit


def _standard_graph(fit: Fit) -> Graph:
    graph = fit.graph.copy()
    for unit in graph.units:
        kind, row = graph.kinds[unit], graph.weights[unit]
        if kind == LOG:
            _take_out_exponent(graph, unit)
            is_scaled = graph.fitted[unit].sum() == graph.linked[unit].sum() == 1
            if is_scaled and POWER not in graph.kinds[consumers := graph.consumers(unit)]:
                graph.free[consumers, 0] = True  # log(k·x) as log(x) + c
        if kind in operators.SCALABLE:
            now = evaluate(graph, fit.samples)
            # Weights of one size make the best pivot, as they all become ±1.
            tied = np.isclose(np.abs(row[:, None]), np.abs(row), rtol=1e-9, atol=0).sum(1) > 1
            graph.fix_scale(unit, now.spreads * np.where(tied, 1e6, 1))
            z = row @ now.values
        if kind == STEP:
            row /= np.abs(row[1:]).max()
        if kind in (EXP, POWER):
            outgoing = abs(graph.weights[graph.consumers(unit)[0], unit])
            bias = round(row[0] + math.log(outgoing or 1))
            near_zero = kind == EXP and np.abs(fit.graph.weights[unit, 1:] @ fit.values[1:]).min() < 40
            if near_zero or min(abs(row[0]), abs(bias)) <= (40 if kind == EXP else 300):  # or it overflows
                bias = 0
            graph.compensate(unit, math.exp(bias - row[0]))
            row[0], graph.free[unit, 0] = bias, False
        elif kind in (LINEAR, LOG) and z.min() * z.max() >= 0:
            if z.min() < 0:
                _negate(graph, unit)
        elif OPERATORS[kind].symmetry and row[graph.sources(unit)[0]] < 0:
            _negate(graph, unit)
        if kind == SINE:
            half_turns = round(row[0] / math.pi)
            row[0] -= half_turns * math.pi
            if abs(abs(row[0]) - math.pi / 2) < 1e-12:  # rounding must not spoil a cosine
                row[0] = math.copysign(math.pi / 2, row[0])
            graph.compensate(unit, (-1.0) ** half_turns)
    return graph


def _take_out_exponent(graph: Graph, unit: int) -> None:
    """log(a³/b³) as 3·log(a/b)."""
    base, *others = graph.sources(unit)
    if others or graph.linked[unit, 0] or graph.kinds[base] != POWER or graph.consumers(base) != [unit]:
        return
    exponents, weight = graph.weights[base, graph.sources(base)], graph.weights[unit, base]
    least = np.abs(exponents).min() * (1 if exponents.max() > 0 else -1)
    scale = (graph.weights[base, 0] + np.log(abs(weight))) / least
    if abs(least) > 1e-9 and (least > 0 or weight > 0) and abs(scale) < 300:
        graph.weights[base] /= least
        graph.weights[unit, base], graph.weights[base, 0] = math.exp(scale), 0
        graph.compensate(unit, 1 / least)


def _negate(graph: Graph, unit: int) -> None:
    graph.weights[unit] *= -1
    if OPERATORS[graph.kinds[unit]].symmetry == operators.ODD:
        graph.compensate(unit, -1.0)


def as_written(fit: Fit) -> Fit:
    """In standard form, and as a person would write it, which may take more units than the search needs."""
    return _centred(standardised(_without_logarithms(standardised(fit))))


def _without_logarithms(fit: Fit) -> Fit:
    """An exponential of logarithms as a product of powers, and a logistic of them as xᵖ/(b + xᵖ)."""
    old, graph = fit.graph, fit.graph.copy()
    for unit in old.units:
        logs, row = old.sources(unit), old.weights[unit]
        plain = all(
            old.kinds[j] == LOG and np.abs(old.weights[j]).sum() == 1 == old.linked[j].sum() for j in logs
        )
        if old.kinds[unit] not in (EXP, SIGMOID) or not plain or abs(row[0]) > 300:
            continue
        powers = [(old.sources(j)[0], float(row[j])) for j in logs]
        if old.kinds[unit] == EXP:
            graph = graph.replaced(unit, Unit(POWER, tuple(powers), row[0]))
            continue
        rising, falling = (tuple((j, side * p) for j, p in powers if side * p > 0) for side in (1, -1))
        above = graph.add(Unit(POWER, rising))
        below = graph.add(Unit(LINEAR, ((above, 1.0), (Unit(POWER, falling), math.exp(-row[0])))))
        graph.cut(below, 0)
        graph = graph.replaced(unit, Unit(POWER, ((above, 1), (below, -1))))
    return evaluate(graph.tidy(), fit.samples) if len(graph.kinds) > len(old.kinds) else fit


def _centred(fit: Fit) -> Fit:
    """With a bracket x − m inside each Gaussian and logistic of one input, so that m is a constant."""
    graph = fit.graph.copy()
    for unit in fit.graph.units:
        (x, *others), bias = graph.sources(unit), graph.weights[unit, 0]
        # Reading a logistic back, SymPy multiplies the bracket out, and exp(bias) must not overflow.
        named = graph.kinds[unit] == GAUSS or (graph.kinds[unit] == SIGMOID and abs(bias) < 600)
        if named and bias and not others and x <= graph.inputs:
            bracket = graph.add(Unit(LINEAR, ((x, 1.0),), bias / graph.weights[unit, x]))
            graph.free[bracket, x] = False
            graph = graph.plus(bracket, weight=graph.weights[unit, x], without=(0, x), at=unit)
    return evaluate(graph.ordered(), fit.samples)
