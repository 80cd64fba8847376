"""Create or update a Space, with a private bucket for its backups."""

import os
import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import (
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    SpaceHardware,
    SpaceRuntime,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from uvestudy import __version__
from uvestudy.engines.connections import address_of
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.hosting import hub_rules, whereabouts
from uvestudy.hosting.space_files import ORIGIN_FILE, origin_file, space_files
from uvestudy.jobs import SILENT, JobStopped, Reporter
from uvestudy.settings import Settings
from uvestudy.staff import sign_in_path
from uvestudy.store import meta
from uvestudy.store.backups.backup import LINK, Backup, coverage, read_link
from uvestudy.store.backups.contents import Contents
from uvestudy.store.backups.storage import BUCKET_PREFIX, BucketStorage, Storage, open_storage, probe
from uvestudy.store.database import Store

_BACKUP = "UVESTUDY_BACKUP"
_DATABASE = "UVESTUDY_DATABASE_URL"
_KEY = "UVESTUDY_RESEARCHER_KEY"
_TOKEN = "HF_TOKEN"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# The Hub advises fewer than 100 files in a commit, since a larger one may time out.
_FILES_AT_ONCE = 90
_POLL_SECONDS = 5.0
_BUILD_SECONDS = 1800.0
# For so long after a commit, the Hub may still report how the build before it ended.
_STALE_SECONDS = 30.0
_UNDER_WAY = ("BUILDING", "RUNNING_BUILDING", "APP_STARTING", "RUNNING_APP_STARTING")


@dataclass(frozen=True)
class Wishes:
    """The options of a deployment. An existing Space keeps whatever is None. `secrets` names variables to copy."""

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
class DeploymentPlan:
    """`token` signs in to the Hub. Without it, this machine's own sign-in is used."""

    wishes: Wishes
    files: Mapping[str, bytes] = field(repr=False)
    variables: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)
    token: str | None = field(default=None, repr=False)

    @property
    def bucket(self) -> str | None:
        """The bucket of a Space that has none yet."""
        return (self.wishes.bucket or f"{self.wishes.space}-backup") if self.wishes.backup else None

    @property
    def url(self) -> str:
        """The usual address of a Space of this name. The Hub gives another if it is long or taken."""
        return f"https://{re.sub(r'[^a-z0-9]+', '-', self.wishes.space.lower())}.hf.space"

    @property
    def secret_names(self) -> list[str]:
        return sorted({*self.secrets, _KEY, *([_TOKEN] if self.bucket else [])})


@dataclass(frozen=True)
class Deployed:
    """`sign_in` is the researcher's link, known only when its key has just been made. `region` is the bucket's.

    `running` is false if the wait for the build ended before the build did.
    """

    url: str
    created: bool
    backup: str | None
    sign_in: str | None
    warnings: tuple[str, ...]
    region: str | None = None
    moved: bool = False
    running: bool = False

    def __str__(self) -> str:
        place = f", in the {self.region.upper()}" if self.region else ""
        done = f"{'Created' if self.created else 'Updated'} the Space, and it is running at {self.url}"
        waiting = f"The app is uploaded, but has not been seen to start. If its build succeeds, it is at {self.url}"
        lines = [
            done if self.running else waiting,
            *([f"Backups go to {self.backup}{place}"] if self.backup else []),
            *(["Your studies were copied there and read back. Go on with them on the Space."] if self.moved else []),
            f"Your sign-in link; keep it: {self.sign_in}" if self.sign_in else "Your sign-in link is unchanged.",
        ]
        return "\n".join([*lines, *self.warnings])


@dataclass(frozen=True)
class _Space:
    """A Space as the Hub has it before the deployment."""

    exists: bool = False
    private: bool = False
    files: Sequence[str] = ()
    secrets: frozenset[str] = frozenset()
    variables: Mapping[str, str] = field(default_factory=dict)


# What this run has created, by name, with the call that deletes it.
_Created = dict[str, Callable[[], None]]


def plan_deployment(wishes: Wishes, settings: Settings, token: str | None = None) -> DeploymentPlan:
    """All that would be sent. Nothing is asked of the Hub. A `token` serves both this deployment and the Space."""
    for name in filter(None, (wishes.space, wishes.bucket)):
        if not _HUB_ID.fullmatch(name):
            raise Refusal(
                f"“{name}” is not a name on the Hub. Give OWNER/NAME: your account's name, then one of your own."
            )
    kinds = [kind.value for kind in SpaceHardware]
    if wishes.hardware and wishes.hardware not in kinds:
        raise Refusal(f"There is no hardware “{wishes.hardware}”. The kinds are {', '.join(kinds)}.")
    if settings.model and Path(settings.model).is_dir():
        raise Refusal(f"The model {settings.model} is a folder on this machine. Push it to the Hub and give its id.")
    if unset := [name for name in wishes.secrets if not os.environ.get(name)]:
        raise Refusal(Remedy(Option("secret"), f" copies a variable of this shell, and {', '.join(unset)} is not set."))
    values = {name: os.environ[name] for name in wishes.secrets}
    if space_token := token or os.environ.get("UVESTUDY_SPACE_TOKEN") or (wishes.share_token and get_token()):
        values[_TOKEN] = space_token
    hub_rules.require_lasting(values.get(_TOKEN, ""))
    chosen = {"UVESTUDY_MODEL": settings.model, "UVESTUDY_BASE_URL": settings.base_url}
    variables = {name: value for name, value in chosen.items() if value}
    for name in ("UVESTUDY_BASE_URL", _DATABASE):
        if address := (variables | values).get(name):
            hub_rules.require_reachable(name, address_of(address))
    return DeploymentPlan(wishes, space_files(wishes.space, settings.home, wishes.measures), variables, values, token)


def deploy(plan: DeploymentPlan, store: Store | None = None, report: Reporter = SILENT) -> Deployed:
    """Create or update the Space, starting it with the studies of `store` if one is given.

    A failed upload deletes what this run created. A Space that fails to build stays, so that its log can be read.
    Either way the run can be repeated.
    """
    if not (plan.token or get_token()):
        raise Refusal("You are not signed in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    created: _Created = {}
    try:
        return _deploy(HfApi(token=plan.token), plan, store, created, report)
    except BaseException as error:
        left = [f"{name} could not be removed. Delete it on the Hub." for name in created if not _undo(created[name])]
        if not isinstance(error, Exception):
            raise
        refusal = _as_refusal(error, plan)
        raise Refusal(refusal.message, [*refusal.problems, *left]) from error


def _undo(remove: Callable[[], None]) -> bool:
    try:
        remove()
    except Exception:
        return False
    return True


def _as_refusal(error: Exception, plan: DeploymentPlan) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HfHubHTTPError):
        # `whoami` wraps the Hub's own words in advice of its own.
        reason = error.server_message or getattr(error.__cause__, "server_message", None) or "no reason given"
        return Refusal(
            f"The Hub refused to deploy {plan.wishes.space} (HTTP {error.response.status_code}: "
            f"{reason}). Check that the token may write there. A free account "
            "must be over 30 days old, and can have two Spaces on ZeroGPU."
        )
    # The error's own text may quote a header, and with it the token.
    return Refusal(f"The Hub could not be reached ({type(error).__name__}). Check the network and try again.")


def _deploy(hub: HfApi, plan: DeploymentPlan, store: Store | None, created: _Created, report: Reporter) -> Deployed:
    name = plan.wishes.space
    report.progress("Checking the token and the account")
    account = hub.whoami()
    hub_rules.require_writer(account)
    space = _existing(hub, name)
    backup = space.variables.get(_BACKUP)
    if plan.bucket and (plan.wishes.bucket or not backup):
        backup = BUCKET_PREFIX + plan.bucket
    storage = _bucket_at(backup, plan.token)
    new_bucket = storage is not None and not _bucket_exists(hub, storage.bucket)
    _check_account(plan, account, space, storage, new_bucket)
    if storage:
        _check_bucket(hub, plan, space, storage, new_bucket)
    if store and not storage:
        raise Refusal("The studies travel through the Space's bucket, and it would have none.")
    if store and storage and not new_bucket:
        _require_unused(store, storage)

    report.progress("Creating the Space and its bucket")
    _create(hub, plan, account, space, storage.bucket if storage and new_bucket else None, created)
    region, warnings = _verify_bucket(hub, plan, storage) if storage else (None, [])
    if store and storage:
        report.progress("Copying the studies")
        _copy_studies(store, storage)

    report.progress("Uploading the app")
    key = _install(hub, plan, space, backup, region)
    # From here on the researcher must get her link, whatever becomes of the build.
    created.clear()
    url, runtime = _await_build(hub, plan, space, report)
    sign_in = url + sign_in_path(key) if key else None
    if runtime and runtime.stage != "RUNNING":
        raise _not_running(name, runtime, sign_in)
    if store and backup:
        whereabouts.note_published(store, whereabouts.Published(url, backup, region))
    if space.private:
        warnings.append("The Space is private, so participants get a 404. Make it public in its settings.")
    if not backup and _DATABASE not in {*space.secrets, *plan.secrets}:
        warnings.append("The Space has no backup, so it can show the demo but cannot open a study.")
    return Deployed(url, not space.exists, backup, sign_in, tuple(warnings), region, bool(store), bool(runtime))


def _await_build(hub: HfApi, plan: DeploymentPlan, space: _Space, report: Reporter) -> tuple[str, SpaceRuntime | None]:
    """The Space's address, and how its build ended. That is None if the wait was stopped, or took too long."""
    url, began, building = plan.url, time.monotonic(), False
    with suppress(JobStopped, KeyboardInterrupt):
        while (waited := time.monotonic() - began) < _BUILD_SECONDS:
            with suppress(Exception):  # A failed request says nothing of the build.
                info = hub.space_info(plan.wishes.space)
                url = info.host or url
                stage = info.runtime and info.runtime.stage
                first_build = not space.exists and stage != "NO_APP_FILE"
                if stage in _UNDER_WAY:
                    building = True
                elif building or first_build or not stage or waited > _STALE_SECONDS:
                    return url, info.runtime
            report.progress("Waiting for the Hub to build and start the Space. This takes several minutes.")
            time.sleep(_POLL_SECONDS)
    return url, None


def _not_running(name: str, runtime: SpaceRuntime, sign_in: str | None) -> Refusal:
    log = "build" if runtime.stage == "BUILD_ERROR" else "container"
    details = [
        f"The Hub says: {str(runtime.raw.get('errorMessage') or runtime.stage)[-500:]}",
        f"Its log is at https://huggingface.co/spaces/{name}?logs={log}",
        *([f"Your sign-in link for when it runs; keep it: {sign_in}"] if sign_in else []),
    ]
    return Refusal(f"The app was uploaded, but the Space {name} did not start. Mend the cause and repeat.", details)


def _existing(hub: HfApi, name: str) -> _Space:
    try:
        info = hub.space_info(name)
    except RepositoryNotFoundError:
        return _Space()
    files = [sibling.rfilename for sibling in info.siblings or []]
    if "app.py" in files and "uvestudy/__init__.py" not in files:
        raise Refusal(f"The Space {name} holds another app, which this would overwrite. Choose another name.")
    variables = {key: item.value for key, item in hub.get_space_variables(name).items()}
    return _Space(True, bool(info.private), files, frozenset(hub.get_space_secrets(name)), variables)


def _bucket_at(location: str | None, token: str | None) -> BucketStorage | None:
    storage = open_storage(location) if location else None
    return BucketStorage(storage.bucket, token) if isinstance(storage, BucketStorage) else None


def _bucket_exists(hub: HfApi, bucket: str) -> bool:
    try:
        hub.bucket_info(bucket)
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
        return False
    return True


def _check_account(
    plan: DeploymentPlan, account: Mapping[str, Any], space: _Space, storage: BucketStorage | None, new_bucket: bool
) -> None:
    wishes = plan.wishes
    hardware = wishes.hardware or (None if space.exists else hub_rules.ZEROGPU)
    hub_rules.require_plan(account, wishes.space.partition("/")[0], hardware, None)
    if storage and new_bucket and wishes.region:
        hub_rules.require_plan(account, storage.bucket.partition("/")[0], None, wishes.region)


def _check_bucket(hub: HfApi, plan: DeploymentPlan, space: _Space, storage: BucketStorage, new_bucket: bool) -> None:
    if _TOKEN not in {*space.secrets, *plan.secrets}:
        raise Refusal(
            Remedy(
                f"The Space needs a token that may write to {storage.bucket}. {hub_rules.MAKE_A_TOKEN} and put it in ",
                "UVESTUDY_SPACE_TOKEN; or, if you signed in with such a token, ",
                Option("share-token", verb="add"),
                ".",
            )
        )
    # Listing refuses a bucket that was there already and is public.
    empty = new_bucket or not storage.names()
    current = _bucket_at(space.variables.get(_BACKUP), plan.token)
    if current and current.bucket == storage.bucket and new_bucket and not plan.wishes.bucket:
        raise Refusal(
            Remedy(
                f"The Space's bucket {storage.bucket} is gone, or closed to this token. To start again with no data, ",
                Option("bucket", f"{plan.wishes.space}-backup", verb="add"),
                ".",
            )
        )
    if empty and current and _bucket_exists(hub, current.bucket) and current.names():
        old, new = current.location, storage.location
        raise Refusal(
            f"The Space's data is in {old}, and with {new} it would start empty. Copy it first: "
            f"`uvestudy backup restore --from {old} --home copy`, `uvestudy backup now --to {new} --home copy`."
        )


def _create(
    hub: HfApi, plan: DeploymentPlan, account: Mapping[str, Any], space: _Space, bucket: str | None, created: _Created
) -> None:
    name = plan.wishes.space

    def region_for(thing: str) -> Any:
        """A personal account may not name a region, not even the one that it gets."""
        return None if thing.partition("/")[0].casefold() == account["name"].casefold() else plan.wishes.region

    hardware = SpaceHardware(plan.wishes.hardware or hub_rules.ZEROGPU)
    if not space.exists:
        hub.create_repo(
            name, repo_type="space", space_sdk="gradio", private=False, space_hardware=hardware, region=region_for(name)
        )
        created[f"The Space {name}"] = partial(hub.delete_repo, name, repo_type="space")
    if bucket:
        hub.create_bucket(bucket, private=True, region=region_for(bucket))
        created[f"The bucket {bucket}"] = partial(hub.delete_bucket, bucket)


def _verify_bucket(hub: HfApi, plan: DeploymentPlan, storage: BucketStorage) -> tuple[str | None, list[str]]:
    """Try the Space's token on the bucket, and read its region back. Gives that region, and any warning."""
    if token := plan.secrets.get(_TOKEN):
        probe(BucketStorage(storage.bucket, token))
    wanted, region = plan.wishes.region, getattr(hub.bucket_info(storage.bucket), "region", None)
    if wanted and region and region != wanted:
        raise Refusal(f"The Hub keeps {storage.bucket} in the {region.upper()}, not in the {wanted.upper()}.")
    unconfirmed = f"The Hub did not say where {storage.bucket} is kept. See its page there before you promise a region."
    return region, [unconfirmed] if wanted and not region else []


def _install(hub: HfApi, plan: DeploymentPlan, space: _Space, backup: str | None, region: str | None) -> str | None:
    """Send the settings and the code. Gives the researcher's key, if it is a new one."""
    name = plan.wishes.space
    if space.exists and plan.wishes.hardware:
        hub.request_space_hardware(name, SpaceHardware(plan.wishes.hardware))
    # Settings go before the code, so that the first start already finds its backup.
    for secret, value in plan.secrets.items():
        hub.add_space_secret(name, secret, value)
    for variable, value in {**plan.variables, **({_BACKUP: backup} if backup else {})}.items():
        if space.variables.get(variable) != value:
            hub.add_space_variable(name, variable, value)
    files = {**plan.files, ORIGIN_FILE: origin_file(name, backup, region)}
    stale = [path for path in space.files if path.startswith("uvestudy/") and path not in files]
    operations: list[CommitOperation] = [
        *map(CommitOperationDelete, stale),
        # Each commit starts a build. With app.py in the last, a new Space runs nothing until it has all the rest.
        *(CommitOperationAdd(path, files[path]) for path in sorted(files, key=lambda path: path == "app.py")),
    ]
    for start in range(0, len(operations), _FILES_AT_ONCE):
        message = f"Deploy uvestudy {__version__}, part {1 + start // _FILES_AT_ONCE}"
        hub.create_commit(name, operations[start : start + _FILES_AT_ONCE], commit_message=message, repo_type="space")
    # The key goes last: set before a step that fails, it would never be shown.
    key = plan.secrets.get(_KEY)
    if not key and (plan.wishes.new_key or _KEY not in space.secrets):
        hub.add_space_secret(name, _KEY, key := secrets.token_urlsafe(24))
    return key


def _require_unused(store: Store, storage: Storage) -> None:
    """Once a Space has run, its data is the newer, and a snapshot from here would hide it."""
    with store.read() as db:
        link = read_link(db)
    if any(link is None or snapshot.writer != link.writer for snapshot in Contents.of(storage.names()).snapshots):
        raise Refusal(
            Remedy(
                f"The Space already has data of its own in {storage.location}, which is never overwritten. ",
                "Choose another name, or update it without this machine's studies (do not ",
                Option("with-studies", verb="add"),
                ").",
            )
        )


def _copy_studies(store: Store, storage: Storage) -> None:
    """Back up once, then fetch the snapshot and open it, as the Space will."""
    with store.read() as db:
        before = read_link(db)
    try:
        problems = Backup(store, storage).sync().problems
        found = coverage(store, storage)
    finally:
        # The bucket is the Space's from now on, and this database goes back to the backup that it had.
        with store.write() as db:
            if link := read_link(db):
                meta.put(db, LINK, vars(replace(link, location=before.location if before else None)))
    if problems or not found.sound or found.unsaved_images:
        raise Refusal(f"The studies did not reach {storage.location} whole.", problems)
