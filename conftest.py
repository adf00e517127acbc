"""Settings for the tests and for the notebooks' kernels, which inherit them."""

import os

TIMEOUT, DAY = "HF_HUB_ETAG_TIMEOUT", 24 * 60 * 60

# Users of a slow mirror may set it to years, and the hub's client overflows above 24 days.
if TIMEOUT in os.environ:
    os.environ[TIMEOUT] = str(min(int(os.environ[TIMEOUT]), DAY))
