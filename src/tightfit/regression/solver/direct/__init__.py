"""Least squares and ridge, which are linear systems."""
