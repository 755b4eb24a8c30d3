"""The best few columns for least squares: found by swaps, and proven by branch and bound."""
