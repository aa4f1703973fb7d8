"""One renderer a format. Each draws every block of `document.py`, and knows no section."""
