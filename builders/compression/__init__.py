"""A variant's graph, rewritten without TensorFlow, and the plan for its variables."""
