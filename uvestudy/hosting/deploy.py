"""Create or update a Space, with a private bucket for its backups."""

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from uvestudy import __version__
from uvestudy.errors import Refusal
from uvestudy.hosting.space_files import space_files
from uvestudy.settings import Settings
from uvestudy.store.backups.shelves import BUCKET_PREFIX, BucketShelf, open_shelf
from uvestudy.study.staff import sign_in_path

_BACKUP = "UVESTUDY_BACKUP"
_KEY = "UVESTUDY_RESEARCHER_KEY"
_TOKEN = "HF_TOKEN"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Wishes:
    """What is left as None stays as an existing Space has it. `secrets` names environment variables to copy."""

    space: str
    hardware: str | None = None
    bucket: str | None = None
    backup: bool = True
    region: str | None = None
    secrets: Sequence[str] = ()
    share_token: bool = False
    new_key: bool = False
    measures: bool = False


@dataclass(frozen=True)
class Plan:
    wishes: Wishes
    files: Mapping[str, bytes] = field(repr=False)
    variables: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)

    @property
    def bucket(self) -> str | None:
        """The bucket of a Space that has none yet."""
        return (self.wishes.bucket or f"{self.wishes.space}-backup") if self.wishes.backup else None

    @property
    def url(self) -> str:
        return f"https://{re.sub(r'[^a-z0-9]+', '-', self.wishes.space.lower())}.hf.space"

    @property
    def secret_names(self) -> list[str]:
        return sorted({*self.secrets, _KEY, *([_TOKEN] if self.bucket else [])})


@dataclass(frozen=True)
class Deployed:
    """`sign_in` is the researcher's link, which is known only when its key has just been made."""

    url: str
    created: bool
    backup: str | None
    sign_in: str | None
    warnings: tuple[str, ...]


def plan_deployment(wishes: Wishes, settings: Settings) -> Plan:
    """All that would be sent. Nothing is asked of the Hub."""
    for name in filter(None, (wishes.space, wishes.bucket)):
        if not _HUB_ID.fullmatch(name):
            raise Refusal(f"“{name}” is not a name on the Hub. Give OWNER/NAME, as in my-lab/faces.")
    kinds = [kind.value for kind in SpaceHardware]
    if wishes.hardware and wishes.hardware not in kinds:
        raise Refusal(f"There is no hardware “{wishes.hardware}”. The kinds are {', '.join(kinds)}.")
    if settings.model and Path(settings.model).is_dir():
        raise Refusal(f"The model {settings.model} is a folder on this machine. Push it to the Hub and give its id.")
    if unset := [name for name in wishes.secrets if not os.environ.get(name)]:
        raise Refusal(f"--secret copies a variable of this shell, and {', '.join(unset)} is not set. Set it first.")
    values = {name: os.environ[name] for name in wishes.secrets}
    if token := os.environ.get("UVESTUDY_SPACE_TOKEN") or (wishes.share_token and get_token()):
        values[_TOKEN] = token
    variables = {"UVESTUDY_MODEL": settings.model, "UVESTUDY_BASE_URL": settings.base_url}
    return Plan(
        wishes,
        space_files(wishes.space, settings.home, wishes.measures),
        {name: value for name, value in variables.items() if value},
        values,
    )


def deploy(plan: Plan) -> Deployed:
    """Safe to run again after any failure: each step leaves alone what is already as planned."""
    if not get_token():
        raise Refusal("You are not signed in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    try:
        return _deploy(HfApi(), plan)
    except Refusal:
        raise
    except HfHubHTTPError as error:
        raise Refusal(
            f"The Hub refused to deploy {plan.wishes.space} (HTTP {error.response.status_code}: "
            f"{error.server_message or 'no reason given'}). Check that your token may write there, and that your "
            "account may use this --hardware; then run this again."
        ) from error
    except Exception as error:
        raise Refusal(f"The Hub could not be reached ({error}). Check the network and run this again.") from error


def _deploy(hub: HfApi, plan: Plan) -> Deployed:
    space = plan.wishes.space
    files, private = _existing(hub, space)
    known_secrets = set() if files is None else set(hub.get_space_secrets(space))
    known = {} if files is None else {key: item.value for key, item in hub.get_space_variables(space).items()}
    backup = _prepare_bucket(hub, plan, known.get(_BACKUP), has_token=_TOKEN in {*known_secrets, *plan.secrets})
    hardware = SpaceHardware(plan.wishes.hardware or SpaceHardware.ZERO_A10G)
    if files is None:
        hub.create_repo(space, repo_type="space", space_sdk="gradio", private=False, space_hardware=hardware)
    elif plan.wishes.hardware:
        hub.request_space_hardware(space, hardware)
    # Settings go before the code, so that the first start already finds its backup.
    for name, value in plan.secrets.items():
        hub.add_space_secret(space, name, value)
    for name, value in {**plan.variables, **({_BACKUP: backup} if backup else {})}.items():
        if known.get(name) != value:
            hub.add_space_variable(space, name, value)
    _upload(hub, plan, files or [])
    # The key goes last: set before a step that fails, it would never be shown.
    key = plan.secrets.get(_KEY)
    if not key and (plan.wishes.new_key or _KEY not in known_secrets):
        hub.add_space_secret(space, _KEY, key := secrets.token_urlsafe(24))
    durable = backup or "UVESTUDY_DATABASE_URL" in {*known_secrets, *plan.secrets}
    warnings = {
        "The Space is private, so participants get a 404. Make it public in its settings.": private,
        "The Space has no backup, so it can show the demo but cannot open a study.": not durable,
    }
    sign_in = plan.url + sign_in_path(key) if key else None
    return Deployed(plan.url, files is None, backup, sign_in, tuple(text for text in warnings if warnings[text]))


def _existing(hub: HfApi, space: str) -> tuple[list[str] | None, bool]:
    """The Space's files, or None where there is no Space yet; and whether it is private."""
    try:
        info = hub.space_info(space)
    except RepositoryNotFoundError:
        return None, False
    files = [sibling.rfilename for sibling in info.siblings or []]
    if "app.py" in files and "uvestudy/__init__.py" not in files:
        raise Refusal(f"The Space {space} holds another app, which this would overwrite. Choose another name.")
    return files, bool(info.private)


def _prepare_bucket(hub: HfApi, plan: Plan, current: str | None, has_token: bool) -> str | None:
    if plan.bucket is None or (current and not plan.wishes.bucket):
        return current
    wanted = BUCKET_PREFIX + plan.bucket
    if not has_token:
        raise Refusal(
            f"The Space needs a token that may write to {plan.bucket}. Make one in your Hub settings and put it in "
            "UVESTUDY_SPACE_TOKEN, or add --share-token to give the Space your own."
        )
    hub.create_bucket(plan.bucket, private=True, region=plan.wishes.region, exist_ok=True)  # type: ignore[arg-type]
    # Listing refuses a bucket that was there already and is public.
    empty = not BucketShelf(plan.bucket).names()
    if empty and current and isinstance(shelf := open_shelf(current), BucketShelf) and shelf.names():
        raise Refusal(
            f"The Space's data is in {current}, and with {wanted} it would start empty. Copy it first: "
            f"`uvestudy backup restore --from {current} --home copy`, `uvestudy backup now --to {wanted} --home copy`."
        )
    return wanted


def _upload(hub: HfApi, plan: Plan, existing: list[str]) -> None:
    stale = [path for path in existing if path.startswith("uvestudy/") and path not in plan.files]
    operations: list[CommitOperation] = [
        *(CommitOperationAdd(*file) for file in plan.files.items()),
        *map(CommitOperationDelete, stale),
    ]
    hub.create_commit(plan.wishes.space, operations, commit_message=f"Deploy uvestudy {__version__}", repo_type="space")
