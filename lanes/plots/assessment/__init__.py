"""Figures of an assessment."""
