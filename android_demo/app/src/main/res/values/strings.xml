<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="app_name">Edge SDK</string>
    <string name="import_bundle">Import a bundle</string>
    <string name="no_bundles">Make a bundle with edge-convert, put its folder in a .zip file, and import it here.</string>
    <string name="choose_bundle">Choose a bundle.</string>
    <string name="importing">Checking the bundle…</string>
    <string name="bundle_summary">%1$s\n%2$s, %3$s, %4$dx%5$d, classes: %6$d</string>
    <string name="photo">Detect in a photo</string>
    <string name="camera">Detect with the camera</string>
    <string name="benchmark">Benchmark</string>
    <string name="remove">Remove</string>
    <string name="choose_device">Run on</string>
    <string name="loading">Loading the model…</string>
    <string name="choose_photo">Choose a photo</string>
    <string name="timings">%1$d found with %2$s\nPreparing %3$.1f ms, network %4$.1f ms, decoding %5$.1f ms</string>
    <string name="camera_denied">The app may not use the camera. Allow that in the phone\'s settings.</string>
    <string name="camera_failed">The camera cannot be used. Close other camera apps and open this screen again.</string>
    <string name="start">Start</string>
    <string name="stop">Stop</string>
    <string name="share">Share</string>
    <string name="benchmark_intro">Times frame to detections on a generated 1280x720 frame. Phones slow down as they heat up, which only a long run shows.</string>
    <string name="minutes">%1$d min</string>
    <string name="benchmark_loaded">%1$s on %2$s\n%3$s, %4$d threads\nLoading %5$.0f ms, first frame %6$.0f ms</string>
    <string name="benchmark_progress">%1$s\n%2$d frames: median %3$.1f ms, 90th percentile %4$.1f ms\nThermal status %5$d of 6</string>
    <string name="chart_milliseconds">%1$.0f ms</string>
    <string name="chart_seconds">%1$.0f s</string>
    <string name="headless">edge-bench is measuring. Leave the phone alone until this screen closes.</string>
</resources>
