"""Separators and support vector machines."""
