"""The language models that PBNR can ask, behind the one interface in `protocol`."""
