"""Figures of discovered formulas."""
