"""This package holds the theory of soft committee machines, and of signals in deep networks."""
