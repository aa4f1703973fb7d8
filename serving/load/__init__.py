"""The model under load: clients, windows, their figures, and what is concluded."""
