"""Fetches a model from the Hub, saying how far that is and, when it fails, why."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uvestudy.errors import Refusal

Progress = Callable[[int, int], None]
"""Told the bytes downloaded so far, and the bytes to download."""

_SETTINGS = ["*.json", "*.jinja", "*.txt", "*.model"]


def fetch(source: str, progress: Progress | None = None, *, weights: bool = True) -> Path:
    """The folder that holds `source`, which is a folder already or a Hub id. Without `weights`, only its settings."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    with TerminalBar(source) as bar:
        return _download(source, progress or bar, weights)


def _download(source: str, progress: Progress, weights: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

    try:
        return Path(
            snapshot_download(
                source,
                allow_patterns=[*_SETTINGS, "*.safetensors"] if weights else _SETTINGS,
                ignore_patterns="*/*",
                tqdm_class=_reporting_to(progress),
            )
        )
    except HFValidationError:
        raise Refusal(
            f"The model {source!r} is neither a folder nor a Hub id. Give lite, a folder, OWNER/NAME or openai:MODEL."
        ) from None
    except GatedRepoError:
        raise Refusal(f"{source} is gated. Accept its terms on its Hub page, and set HF_TOKEN to your token.") from None
    except RepositoryNotFoundError:
        raise Refusal(
            f"There is no folder and no public Hub model called {source}. Check the name; for a private model, "
            "set HF_TOKEN."
        ) from None
    except Exception as error:  # The Hub's client lets through errors of the network, the disk and its own.
        cause = str(error).strip().partition("\n")[0].removeprefix("Got: ").rstrip(".")
        raise Refusal(
            f"{source} could not be downloaded ({cause}). Check the name, the connection and the free disk space, "
            "then try again."
        ) from None


class TerminalBar(tqdm):
    """Shown only once a download has taken a second, so that a model which is already here loads in silence."""

    def __init__(self, source: str) -> None:
        super().__init__(desc=f"Downloading {source}", unit="B", unit_scale=True, delay=1, leave=False, disable=None)

    def __call__(self, done: int, total: int) -> None:
        self.total = total
        self.update(done - self.n)


def _reporting_to(progress: Progress) -> type[tqdm]:
    furthest = 0

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            super().update(n)
            # The client keeps two bars of bytes, received and written, and either may lead.
            if self.unit == "B" and self.total and self.n > furthest:
                furthest = self.n
                progress(int(self.n), int(self.total))

    return Bar
