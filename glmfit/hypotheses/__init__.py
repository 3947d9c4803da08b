"""Wald, likelihood-ratio and score tests, and profiles."""
