import shlex
import tomllib
from pathlib import Path

from uvestudy.cli import all_commands


def test_each_timed_command_is_one_that_the_parser_takes():
    stages = tomllib.loads((Path(__file__).parents[1] / "benchmarks/speed/commands.toml").read_text())
    commands = all_commands()
    assert all(commands.parse(shlex.split(line)).args.run for lines in stages.values() for line in lines)
