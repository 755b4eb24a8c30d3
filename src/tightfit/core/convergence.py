"""The warning of a solve that stopped. It is scikit-learn's, which is slow to import."""

from sklearn.exceptions import ConvergenceWarning

__all__ = ["ConvergenceWarning"]
