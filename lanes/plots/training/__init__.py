"""Figures of training: its curves, and the loss around the weights."""
