"""The convolutional network, and the table of patterns that is fitted to it."""
