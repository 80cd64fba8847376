"""The options that `finetune` and `ablate` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from train.recipe import Recipe
from uvestudy.cli import terminal

if TYPE_CHECKING:
    from train.training import Run


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, metavar="RECIPE", help="such as train/recipes/smolvlm-256m.toml")
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="the training lines")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="give it again to resume")
    parser.add_argument(
        "--max-steps", type=terminal.count, metavar="N", help="train for N steps, whatever the recipe's epochs"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe, as in optimiser.rate=2e-4"
    )
    parser.add_argument("--checkpoint-seconds", type=float, default=120, metavar="S", help="between checkpoints (120)")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the image features here, for other runs")
    parser.add_argument("--restart", action="store_true", help="train afresh, over whatever run the output holds")


def run_from(args: Namespace, recipe: Recipe, variant: str = "full") -> "Run":
    from train.training import Run

    return Run(recipe, args.output, variant, args.max_steps, args.checkpoint_seconds, args.cache, args.restart)
