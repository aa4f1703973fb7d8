"""Measuring a model alone: its profile, its accuracy, and its variants against it."""
