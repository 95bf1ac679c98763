"""Training many runs: the grid, the jobs, and the threads or cluster that do them."""
