"""How well risks predict: results that print, export and plot."""

from glmfit.report.performance.calibration import Calibration
from glmfit.report.performance.classification import Classification
from glmfit.report.performance.discrimination import Roc
from glmfit.report.performance.sheets import Curve

__all__ = ["Calibration", "Classification", "Curve", "Roc"]
