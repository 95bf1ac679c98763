"""Figures of the removal of lanes."""
