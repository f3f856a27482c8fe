"""The covariates of a cohort as the columns of a model."""
