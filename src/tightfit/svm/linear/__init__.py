"""One two-class linear machine."""
