"""Benchmarking on Android phones, through adb and the demo app."""
