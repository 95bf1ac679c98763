"""A form of the user's own, whose constants are fitted."""
