"""Figures of committee machines."""
