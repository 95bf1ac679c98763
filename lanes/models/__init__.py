"""This package holds activations, the description of a network, its torch module and its file."""
