"""The page: what its visitors share, each one's state, and the widgets and tabs that show it."""
