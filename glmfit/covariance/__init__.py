"""The covariance of the coefficients, with one file for each kind."""
