"""Benchmarking on Android phones, through adb and the demo app."""

from edge_sdk.benchmarking.android.harness import benchmark

__all__ = ["benchmark"]
