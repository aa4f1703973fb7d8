"""Timing and scoring a model alone."""
