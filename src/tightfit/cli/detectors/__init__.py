"""What ``tightfit detect`` reads and prints."""
