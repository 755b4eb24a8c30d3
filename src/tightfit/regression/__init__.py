"""Penalised regression: a loss, a penalty and a data matrix, solved along a path."""
