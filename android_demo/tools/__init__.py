"""Builds the Android app without Gradle: `python -m android_demo.tools`."""
