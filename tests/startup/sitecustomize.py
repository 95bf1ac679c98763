"""Look for garbage less often. At Python's default that takes a third of the time to import the libraries."""

import gc

gc.set_threshold(100_000)
