"""Writing the variables of compressed variants."""
