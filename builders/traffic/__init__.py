"""Real traffic without real data: a sample's statistics, and records that have them."""
