"""`recqual-client`: a load generator that behaves as brpc_client does."""
