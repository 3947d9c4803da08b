"""Coefficients, ratios, predictions and effects, each as Estimates."""
