"""The paper's rows, as groups for `--models` and `--set`."""

BASELINES = ("mostpop", "recentpop", "lstur", "tanr", "nrms", "naml")
VARIANTS = ("pbnr-1-1", "pbnr-1-1-star", "pbnr-2-1", "pbnr-1-2-star", "pbnr-1-3-star", "pbnr-3-3-star", "pbnr-4-3-star")
PAPER = BASELINES + VARIANTS
