"""The profiles of TensorFlow 2 and JAX."""
