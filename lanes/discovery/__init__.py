"""The search for the smallest lane network that fits, and its formula. `search` is the entry."""
