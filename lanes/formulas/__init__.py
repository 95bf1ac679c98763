"""This package holds the one parser of typed formulas, for targets and for activations."""
