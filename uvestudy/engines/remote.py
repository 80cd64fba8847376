"""The engine that asks an OpenAI-compatible server. Its key lives in one header, and is never stored or logged."""

import base64
import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import BoundedSemaphore
from typing import Any

import httpx
from PIL.Image import Image
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from uvestudy.engines.base import MAX_NEW_TOKENS, Completion, GenerativeEngine, Question
from uvestudy.errors import Refusal
from uvestudy.files.images import png_bytes
from uvestudy.pcot.queries import FULL, Query

_TRIES = 5
_LONGEST_WAIT = 60.0
_ADVICE = {
    401: "Check the key.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that the URL ends as the server expects, usually in /v1.",
    429: "Try again later, or lower UVESTUDY_REMOTE_CONCURRENCY.",
}


class _Passing(Refusal):
    """A failure that a later try may not meet."""

    retry_after = 0.0


class RemoteEngine(GenerativeEngine):
    def __init__(
        self,
        model: str,
        base_url: str,
        key: str | None = None,
        *,
        query: Query = FULL,
        timeout: float = 120,
        concurrency: int = 4,
        backoff: float = 1.0,
    ) -> None:
        self._url = _endpoint(base_url)
        if key and not (key.isascii() and key.isprintable()):
            raise Refusal(f"The key for {model} holds a line break or a character that no key has. Copy it again.")
        self.name, self.query, self.concurrency, self.batch_size = model, query, concurrency, 4 * concurrency
        self.standing = (
            f"Prompted, not tuned: a remote model. Pictures are sent to {self._url.host}, whose own terms apply. "
            "It is not the paper's UVE-PCoT model, and how well it agrees with people has not been measured."
        )
        self._key, self._backoff = key, wait_exponential(backoff) + wait_random(0, backoff)
        self._client = httpx.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=timeout)
        self._slots = BoundedSemaphore(concurrency)
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": MAX_NEW_TOKENS}

    def complete(self, images: Sequence[Image], prompt: str) -> Completion:
        with self._slots:
            return self._completion(self._post(Question(tuple(images), prompt), stream=False))

    def _answer(self, questions: Sequence[Question]) -> Sequence[str | Refusal]:
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(self._answer_one, questions))

    def _answer_live(self, question: Question) -> Iterator[str]:
        with self._slots, closing(self._post(question, stream=True)) as response:
            if not _is_stream(response):
                yield self._completion(response).text
                return
            text, shown = "", 0.0
            try:
                for piece in _pieces(response):
                    text += piece
                    if "\n" in piece or time.monotonic() - shown > 0.1:
                        shown = time.monotonic()
                        yield text
            except (httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError):
                raise Refusal(f"{self._url.host} broke off its answer. Try again.") from None
            yield text

    def _post(self, question: Question, stream: bool) -> httpx.Response:
        content = [*map(_image_part, question.images), {"type": "text", "text": question.prompt}]
        body = {"model": self.name, "messages": [{"role": "user", "content": content}], "stream": stream}
        retrying = Retrying(
            retry=retry_if_exception_type(_Passing), stop=stop_after_attempt(_TRIES), wait=self._wait, reraise=True
        )
        return retrying(self._post_once, body)

    def _wait(self, state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0.0)
        return min(max(asked, self._backoff(state)), _LONGEST_WAIT)

    def _post_once(self, body: dict[str, Any]) -> httpx.Response:
        options = self._options
        try:
            response = self._client.send(
                self._client.build_request("POST", self._url, json=body | options), stream=True
            )
            if not (response.is_success and _is_stream(response)):
                response.read()
        except httpx.TimeoutException:
            raise _Passing(
                f"{self._url.host} did not answer in time. Try again, or raise UVESTUDY_REMOTE_TIMEOUT."
            ) from None
        except httpx.HTTPError as error:
            raise _Passing(
                f"{self._url.host} could not be reached ({type(error).__name__}). Check the URL and the connection."
            ) from None
        if response.is_success:
            return response
        # Reasoning models refuse a temperature and this limit. They are asked without, from now on.
        if response.status_code == 400 and (refused := [name for name in options if name in response.text]):
            self._options = {name: value for name, value in options.items() if name not in refused}
            return self._post_once(body)
        raise self._refusal(response)

    def _refusal(self, response: httpx.Response) -> Refusal:
        status = response.status_code
        # Servers quote a wrong key back, whole or in part.
        said = "" if status in (401, 403) else _explanation(response)
        said = said.replace(self._key, "…") if self._key else said
        message = f"{self._url.host} answered {status} {response.reason_phrase} for {self.name}. {said[:300]} "
        message = " ".join(f"{message}{_ADVICE.get(status, '')}".split())
        if status not in (408, 429) and status < 500:
            return Refusal(message)
        passing = _Passing(message)
        if (seconds := response.headers.get("Retry-After", "")).replace(".", "", 1).isdecimal():
            passing.retry_after = float(seconds)
        return passing

    def _completion(self, response: httpx.Response) -> Completion:
        try:
            reply = response.json()
            content, usage = reply["choices"][0]["message"].get("content") or "", reply.get("usage") or {}
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            return Completion(text, usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Refusal(
                f"{self._url.host} answered with something other than a chat completion. Check the URL."
            ) from None


def _endpoint(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise Refusal("The server's URL must begin with http:// or https://, as in http://localhost:8000/v1.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")


def _image_part(image: Image) -> dict[str, Any]:
    encoded = base64.b64encode(png_bytes(image)).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}}


def _is_stream(response: httpx.Response) -> bool:
    return response.headers.get("Content-Type", "").startswith("text/event-stream")


def _pieces(response: httpx.Response) -> Iterator[str]:
    for line in response.iter_lines():
        data = line.removeprefix("data:").strip()
        if line.startswith("data:") and data != "[DONE]":
            yield from (choice["delta"].get("content") or "" for choice in json.loads(data)["choices"])


def _explanation(response: httpx.Response) -> str:
    try:
        reply = response.json()
        return str(reply.get("error", reply)["message"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return ""
