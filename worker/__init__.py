"""All that runs under the TensorFlow being tested (1.15 to 2.22, Python 3.7 and later)."""
