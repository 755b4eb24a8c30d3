"""What every family of problems shares."""
