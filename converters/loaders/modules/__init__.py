"""Examining, running and tracing a PyTorch model."""
