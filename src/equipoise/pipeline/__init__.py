"""Creates a study on disk, and runs its stages through DVC."""
