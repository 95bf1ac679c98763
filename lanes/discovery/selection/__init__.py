"""Which formula leads, which are its rivals, and whether it is exact."""
