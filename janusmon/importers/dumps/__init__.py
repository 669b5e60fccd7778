"""The dumps of PyTorch's flight recorder, which are no traces."""
