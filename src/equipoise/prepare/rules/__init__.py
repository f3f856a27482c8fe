"""cohort.derive and cohort.include: SQL over the typed table, with an analyst's conventions."""
