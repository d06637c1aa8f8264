"""The models that PBNR is measured against, one short file each."""
