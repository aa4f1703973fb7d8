"""The report's charts: inline SVG that needs no script, font or plotting library."""
