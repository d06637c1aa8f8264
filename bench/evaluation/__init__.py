"""Metrics, slices and significance: pure functions over arrays."""
