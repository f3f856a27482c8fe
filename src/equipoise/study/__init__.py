"""What a study consists of: its files and its steps."""
