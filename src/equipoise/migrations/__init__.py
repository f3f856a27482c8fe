"""Everything that is needed only by the studies and run records of earlier releases."""
