"""Frame to detections, beside Ultralytics on the same engine."""
