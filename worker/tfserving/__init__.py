"""TensorFlow Serving's messages and tensor encodings, for the server and the client."""
