"""Board identity and sensors of NVIDIA Jetson modules."""
