"""Fits whose loss is piecewise linear in each residual: quantiles, slack and largest errors."""
