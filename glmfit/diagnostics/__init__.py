"""Checks of a fitted model: its residuals, influence, collinearity and linearity, and how well it predicts."""
