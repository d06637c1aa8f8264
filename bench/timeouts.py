"""Keeping the timeouts of Hugging Face's client within what its HTTP library can wait for."""

import os

# The library hands its timeout to the system as 32 bits of milliseconds, and crashes on more. This is 23 days.
_LONGEST_SECONDS = 2_000_000


def limit_hub_timeouts() -> None:
    """People write "never" as a huge number. The client reads these variables once, when it is imported."""
    for variable in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        seconds = os.environ.get(variable, "")
        if seconds.isdecimal() and int(seconds) > _LONGEST_SECONDS:
            os.environ[variable] = str(_LONGEST_SECONDS)
