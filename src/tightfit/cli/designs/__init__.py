"""What ``tightfit design`` reads and prints."""
