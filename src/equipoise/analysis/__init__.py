"""Running the steps of every analysis, in memory or on a study's artifacts."""
