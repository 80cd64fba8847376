"""What a Space runs. It takes the options of `uvestudy serve`."""

import sys

from uvestudy.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["serve", *sys.argv[1:]]))
