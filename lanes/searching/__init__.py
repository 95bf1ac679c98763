"""The search for the activations that suit some data."""
