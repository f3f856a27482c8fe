"""The record that each run leaves in MLflow."""
