"""Makes `import fsltrain` give the checkout's package over the build's library, in child processes too."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FSL_BUILD_DIR", ROOT / "build")).resolve()

os.environ["FSLTRAIN_LIBRARY"] = str(BUILD / "libfsltrain.so.0")
os.environ["PYTHONPATH"] = str(ROOT / "python")
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "scripts")]

from library_files import classifier, folder, photos  # noqa: E402, F401
