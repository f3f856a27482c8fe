"""Reading a file or a frame into one typed table."""
