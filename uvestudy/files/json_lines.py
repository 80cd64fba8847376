"""The one reader of JSON lines: training data, a model's labels, and the answers that a batch run keeps."""

import json
import re
from pathlib import Path

from uvestudy.errors import Refusal


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold anything. PowerShell writes UTF-16 when a command's output is redirected to a file."""
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}, line {number} is not UTF-8 text. Save it as UTF-8.") from None
    # Not splitlines, which also breaks at characters that a JSON string may hold as they are.
    return [(number, line) for number, line in enumerate(re.split(r"\r*\n|\r", text), 1) if line.strip()]
