"""The script that `paintflow study` runs. It has no other pages, so participants see neither paintings nor tally."""

import os
from pathlib import Path

from paintflow_core.ui import study

study.participate(Path(os.environ["PAINTFLOW_STUDY"]))
