"""Model YAMLs for Ultralytics, which finds them by name after `edge_sdk.nn.register()`."""
