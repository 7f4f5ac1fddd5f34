"""Loaders, graph passes, quantization and targets: everything between a checkpoint and a bundle."""
