"""A static package index made from the wheels that passed."""
