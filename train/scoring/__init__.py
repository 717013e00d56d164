"""Scores of a whole model, run as users run it."""
