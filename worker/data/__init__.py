"""Synthetic records, with NumPy alone: drawing them, writing them and labelling them."""
