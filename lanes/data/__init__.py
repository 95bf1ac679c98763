"""Data sets with their splits and scaling, built in or made from a user's table."""
