"""What an engineer wants to know of a graph that someone else exported."""
