"""The result: the formula as text and as a network, with its errors."""
