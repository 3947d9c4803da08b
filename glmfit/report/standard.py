"""The tables that a Fit shares by name with a penalised one, for a model that has standard errors."""

from glmfit.report.ratio_tables import ratio_table
from glmfit.report.summary import summary
from glmfit.report.tables import coefficients, marginal_effects

__all__ = ["coefficients", "marginal_effects", "ratio_table", "summary"]
