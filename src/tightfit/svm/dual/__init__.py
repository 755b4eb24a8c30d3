"""One two-class kernel machine, solved through its dual."""
