"""The whole model as lines of arithmetic on one row's values. They read as a paper's equation, and run as Python."""

from glmfit.report.equation.model import equation

__all__ = ["equation"]
