"""The words, tables and figures of a treatment over time."""
