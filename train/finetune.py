"""Train a LoRA adapter on rationales. For several GPUs: accelerate launch --multi_gpu -m train.finetune …"""

from argparse import ArgumentParser
from collections.abc import Sequence

from train.lines import read_lines
from train.options import add_run_options, run_from
from train.publish import publish, require_repository
from train.recipe import read_recipe
from train.variants import VARIANTS
from uvestudy.cli import terminal


def arguments() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m train.finetune", description=__doc__)
    add_run_options(parser)
    parser.add_argument("--variant", choices=VARIANTS, default="full", type=str.lower, help="what it learns to write")
    parser.add_argument("--push-to-hub", metavar="OWNER/NAME", help="then measure it on the test split, and upload it")
    parser.add_argument("--public", action="store_true", help="let anyone see the upload")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = arguments().parse_args(argv)
    recipe, lines = read_recipe(args.recipe, args.set), read_lines(args.data)
    # Found out now, a missing token costs seconds and not a night.
    repository = args.push_to_hub and require_repository(args.push_to_hub, public=args.public)

    # Torch takes many seconds to load, and the refusals above should not wait for it.
    from train.measure import measure
    from train.training import processes, say, train

    train(run_from(args, recipe, args.variant), lines)
    say(f"The adapter is in {args.output}. Try it: uvestudy serve --model {args.output}")
    main_process = processes().is_main_process
    processes().destroy_process_group()
    if repository and main_process:
        if any(line.split == "test" for line in lines):
            measure(args.output, lines)
        print(publish(args.output, repository, public=args.public))


if __name__ == "__main__":
    terminal.run(main)
