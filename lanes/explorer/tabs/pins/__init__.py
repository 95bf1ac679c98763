"""The Pins tab."""
