"""Times the features through the commands, the pages and Python, on a small and a ten-times input, beside a release.

    python -m benchmarks.speed [--against FOLDER|REVISION] [--only PATTERN] [--runs N] [--inputs DIR] [--avatar FILE]

The inputs are made up from a new seed each time, unless --inputs keeps them. Times are processor time, with that of
child processes, except where a row says that it is by the clock. It needs Linux.
"""
