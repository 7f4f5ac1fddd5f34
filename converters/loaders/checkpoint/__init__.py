"""Rebuilding the model that a checkpoint holds, without running anything that the file names."""
