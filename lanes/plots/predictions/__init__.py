"""Figures of a model's predictions and their errors."""
