"""Models and features on plain arrays. They know nothing of cohorts or parameters."""
