"""From runs to conclusions: summaries, the significance test, leaderboards and their tables."""
