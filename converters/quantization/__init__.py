"""Choosing a precision for each layer, from a sample of the user's images."""
