"""The solution of a linear system that has the least l1 norm."""
