"""Making a family that keeps the live computation of a reference graph."""
