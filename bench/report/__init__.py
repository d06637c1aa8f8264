"""Showing results: one table model and its renderers, figures and the HTML page."""
