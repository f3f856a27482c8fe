"""Work across runs: sweeps, registration, comparisons and audits."""
