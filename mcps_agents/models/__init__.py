"""The tiny convolutional network that `learn` trains and a search consults, in compiled code."""
