"""The makers of the tables and figures that contents.py registers, one file for each topic."""
