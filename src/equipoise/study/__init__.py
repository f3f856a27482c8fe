"""What a study consists of: its files, its steps and its repository."""
