"""What follows from a fit: covariance, tests, intervals, effects, separation and diagnostics."""
