"""What a study consists of: its files, its steps and the software that runs them."""
