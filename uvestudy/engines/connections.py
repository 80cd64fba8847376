"""The remote models that can be asked: those that the environment names, and those connected on the Models page."""

import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import httpx

from uvestudy.engines.download import fetch
from uvestudy.engines.remote import RemoteEngine
from uvestudy.engines.specs import Spec
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import plain_name
from uvestudy.pcot.adapter import ADAPTER_FILE, AdapterInfo, read_adapter_info
from uvestudy.pcot.queries import Query
from uvestudy.settings import Settings
from uvestudy.store import meta
from uvestudy.store.database import Store

_META_KEY = "connections"


@dataclass(frozen=True)
class Provider:
    title: str
    url: str


# Each provider's OpenAI-compatible endpoint. Its name may be given as a base URL.
PROVIDERS = {
    "openai": Provider("OpenAI", "https://api.openai.com/v1"),
    "gemini": Provider("Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "anthropic": Provider("Anthropic", "https://api.anthropic.com/v1"),
    "huggingface": Provider("Hugging Face's router", "https://router.huggingface.co/v1"),
    "ollama": Provider("Ollama", "http://localhost:11434/v1"),
    "vllm": Provider("vLLM, or another server", "http://localhost:8000/v1"),
}


@dataclass(frozen=True)
class Connection:
    """A model on a server. `needs_key` marks one that was stored without its key, which has not been given again."""

    model: str
    url: str = field(repr=False)
    key: str = field(default="", repr=False)
    adapter: str = ""
    needs_key: bool = False


class Connections:
    """The connections of one server or command, each under its spec, `remote:NAME`.

    With a `store`, a connection made by `add` outlasts a restart and is backed up. Its key is held in memory only.
    """

    def __init__(self, store: Store | None = None) -> None:
        self._store = store
        self._added: dict[str, Connection] = {}
        if store:
            with store.read() as db:
                self._added = {row["model"]: Connection(**row) for row in meta.get(db, _META_KEY, [])}

    def added(self) -> dict[str, Connection]:
        """The connections that were made by `add`, by spec."""
        return {str(Spec("remote", model)): connection for model, connection in self._added.items()}

    def all(self) -> dict[str, Connection]:
        """The environment's connections and the added ones, by spec."""
        found = (re.fullmatch(r"UVESTUDY_REMOTE_(\w+)_URL", variable) for variable in sorted(os.environ))
        named = [Spec("remote", match[1].lower()) for match in found if match]
        return {str(spec): _from_environment(spec) for spec in named} | self.added()

    def names(self) -> dict[str, str]:
        """Each connected model's name, by spec."""
        return {spec: connection.model or spec for spec, connection in self.all().items()}

    def add(self, model: str, url: str, key: str = "") -> str:
        """Connect a model and return its spec. An earlier connection to that model is replaced, along with its key."""
        connection = Connection(plain_name(model), url.strip(), key.strip())
        if not connection.model:
            raise Refusal("Give the model's name, as its provider lists it.")
        RemoteEngine(connection.model, connection.url, connection.key)  # Refuses a malformed address or key.
        self._change(connection.model, connection)
        return str(Spec("remote", connection.model))

    def forget(self, spec: Spec) -> None:
        self._change(spec.name, None)

    def find(self, spec: Spec, settings: Settings) -> Connection:
        """The connection behind a remote spec. Its model or address is empty where none was given."""
        if spec.kind == "openai":
            url = address_of(settings.base_url or "")
            key = _variable("UVESTUDY_API_KEY") or (_variable("OPENAI_API_KEY") if _is_openai(url) else "")
            return Connection(spec.name, url, key, _variable("UVESTUDY_ADAPTER"))
        if added := self._added.get(spec.name):
            return added
        if (named := _from_environment(spec)).url:
            return named
        # A stored fit may spell its model as the environment does: remote:gpt_4o for gpt-4o.
        alike = (one for one in self._added.values() if variable_prefix(one.model) == variable_prefix(spec.name))
        return next(alike, named) if re.fullmatch(r"[a-z0-9_]+", spec.name) else named

    def engine(self, spec: Spec, settings: Settings, query: Query | None = None) -> RemoteEngine:
        connection = self.find(spec, settings)
        if connection.needs_key:
            raise Refusal(f"{connection.model} needs its key again, since keys are not stored. Give it under Models.")
        if not (connection.model and connection.url):
            raise Refusal(_incomplete(spec))
        return RemoteEngine(
            connection.model,
            connection.url,
            connection.key,
            query=query,
            timeout=_count("UVESTUDY_REMOTE_TIMEOUT", 120),
            concurrency=_count("UVESTUDY_REMOTE_CONCURRENCY", 4),
            max_tokens=settings.max_tokens or _count("UVESTUDY_REMOTE_MAX_TOKENS", 0) or None,
            adapter=_adapter_behind(connection),
        )

    def _change(self, model: str, connection: Connection | None) -> None:
        def changed() -> dict[str, Connection]:
            return {name: one for name, one in (self._added | {model: connection}).items() if one}

        if self._store is None:
            self._added = changed()
            return
        with self._store.write() as db:
            meta.put(db, _META_KEY, [asdict(_without_secrets(one)) for one in changed().values()])
            self._added = changed()


def variable_prefix(name: str) -> str:
    """How the environment variables of the connection `remote:NAME` begin."""
    return f"UVESTUDY_REMOTE_{re.sub(r'[^A-Z0-9]+', '_', name.upper()).strip('_')}"


def _from_environment(spec: Spec) -> Connection:
    parts = ("MODEL", "URL", "KEY", "ADAPTER")
    model, url, key, adapter = (_variable(f"{variable_prefix(spec.name)}_{part}") for part in parts)
    return Connection(model, address_of(url), key, adapter)


def _without_secrets(connection: Connection) -> Connection:
    """An address can hold a secret too, as a password or in its query."""
    url = httpx.URL(connection.url)
    needs_key = bool(connection.needs_key or connection.key or url.userinfo or url.query)
    return replace(connection, url=str(url.copy_with(userinfo=b"", query=None)), key="", needs_key=needs_key)


def address_of(url: str) -> str:
    """The address itself, or that of the provider with this name."""
    return PROVIDERS[url].url if url in PROVIDERS else url


def _is_openai(url: str) -> bool:
    """Whether the address is OpenAI's API, or one of its regions, such as eu.api.openai.com."""
    return bool(re.match(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/|$)", url, re.IGNORECASE))


def _incomplete(spec: Spec) -> str:
    if spec.kind == "openai":
        return Remedy(f"{spec} needs a model's name after the colon, and its server: ", Option("base-url", "URL"), ".")
    prefix = variable_prefix(spec.name)
    return f"{spec} needs to be connected under Models, or {prefix}_URL and {prefix}_MODEL to be set."


def _adapter_behind(connection: Connection) -> AdapterInfo | None:
    """vLLM names a model after its folder, so an exported adapter is recognised when that folder is here too."""
    model, adapter = connection.model, connection.adapter
    if not adapter:
        return read_adapter_info(Path(model)) if os.path.isdir(model) else None  # noqa: PTH112, for over-long names
    if info := read_adapter_info(fetch(adapter, weights=False)):
        return info
    raise Refusal(f"{adapter} holds no {ADAPTER_FILE}, so its prompt is unknown. Give an adapter trained by uvestudy.")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _count(name: str, default: int) -> int:
    text = _variable(name)
    if not text:
        return default
    if not text.isdecimal() or int(text) < 1:
        raise Refusal(f"{name} is {text!r}. Give a whole number above zero, such as {default or 8192}.")
    return int(text)
