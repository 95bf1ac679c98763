"""Cutting lanes out of a trained network, and training what is left."""
