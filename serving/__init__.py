"""Measuring a model: the client, the load and what is concluded from them."""
