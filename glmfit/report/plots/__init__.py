"""Figures. Each draws on a matplotlib Axes, given or new, and returns it. matplotlib is imported on first use."""
