"""What recqual prints: a run's closing summary, an inventory, and `recqual inspect`."""
