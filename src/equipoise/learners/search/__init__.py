"""A search of a model's residuals for patterns that its features miss."""
