"""Local polynomial smoothing on plain arrays: window sums, local solves and the choice of a bandwidth."""
