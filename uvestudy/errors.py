"""The one error that users are meant to read."""

from collections.abc import Iterable


class Refusal(Exception):
    """What was asked cannot be done. The message says what was found, where, and what to do.

    Commands print it without a traceback, and pages show it as plain text.
    """

    def __init__(self, message: str, problems: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"  {problem}" for problem in self.problems)])
