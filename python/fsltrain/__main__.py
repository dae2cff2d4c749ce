"""The `fsltrain` command is the program that the package carries."""

import os
import sys

from ._library import PREFIX


def main() -> None:
    os.execv(PREFIX / "bin" / "fsltrain", ["fsltrain", *sys.argv[1:]])


if __name__ == "__main__":
    main()
