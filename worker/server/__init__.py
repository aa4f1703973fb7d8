"""`recqual-server`: a TensorFlow server that behaves as predictor_server does."""
