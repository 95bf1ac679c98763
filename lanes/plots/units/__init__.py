"""Figures of the hidden units: their activations, gradients, weights and learnt shapes."""
