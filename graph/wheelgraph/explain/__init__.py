"""Finding the likely cause in a failed log."""
