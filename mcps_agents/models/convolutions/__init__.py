"""The convolutional network, as it plays."""
