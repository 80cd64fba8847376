"""`python -m uvestudy`, for a clone that is not installed."""

from uvestudy.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
