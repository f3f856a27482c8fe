"""The balance table, and the verdict on a design."""
