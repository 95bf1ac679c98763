"""Operon (Burlacu, Kronberger and Kommenda, 2020) on the same equations, for the same CPU time."""

import math
import time

import numpy as np
import sympy

from lanes.bench.discovery_equations import Equation, holds, is_short, refitted, values

_SYMBOLS = "add,sub,mul,div,constant,variable,square,sqrt,exp,log,sin,cos,tanh,asin"
_NEAR = 1e-6  # of the variance: a member of the front that leaves more is not worth refitting


def operon_recovers(equation: Equation, budget: float, seed: int = 0) -> bool:
    """Scored generously: any member of its Pareto front counts, with its constants refitted, and with two
    more operations allowed for each input, since Operon gives every input a weight."""
    from pyoperon.sklearn import SymbolicRegressor

    random = np.random.default_rng(seed)
    (x, y), (fresh, truth) = equation.draw(random), equation.draw(random)
    operon = SymbolicRegressor(
        _SYMBOLS,
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=30,
        generations=10**6,
        max_evaluations=10**12,
        epsilon=1e-9,
        random_state=seed,
        warm_start=True,
    )
    started, names = time.process_time(), [f"x{k}" for k in range(x.shape[1])]
    # Its limit is in whole seconds of the clock, so it is resumed until it has had its CPU time.
    while (left := budget - (time.process_time() - started)) > 0:
        operon.max_time = math.ceil(min(left, 3))
        front = operon.fit(np.asfortranarray(x), y).pareto_front_
        for member in front:
            if member["mean_squared_error"] < _NEAR * y.var():
                paused = time.process_time()
                text = operon.get_model_string(member["tree"], 12, names)
                formula = sympy.sympify(text)
                short = is_short(formula, equation.truth, 4 + 2 * len(names))
                if short and holds(values(refitted(formula, names, x[:200], y[:200]), names, fresh), truth):
                    return True
                started += time.process_time() - paused
    return False
