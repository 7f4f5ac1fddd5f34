"""The folder that holds a converted model: its manifest, and how it is read."""
