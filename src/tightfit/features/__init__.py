"""Tables turned into arrays."""
