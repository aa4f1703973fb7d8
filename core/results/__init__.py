"""What happened: the record, and all that is concluded from it."""
