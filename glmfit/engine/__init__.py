"""Objectives, and the solvers that maximise them."""
