"""Figures of what each lane contributes, and of what is lost without it."""
