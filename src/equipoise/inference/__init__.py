"""Estimators, and the standard errors that follow from their influence functions."""
