"""The TensorFlow side of a build: parser, layers, training and export."""
