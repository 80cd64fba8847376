"""One process on one port: the demo, with every other page and route mounted in it."""

import ctypes
import gc
import logging
import os
import platform
import signal
import threading
from contextlib import ExitStack
from typing import Any

import gradio as gr
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from starlette.middleware import Middleware
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from uvestudy import __version__, staff
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.scratch import own_temporary_folder
from uvestudy.hosting.durability import lasting_jobs
from uvestudy.hosting.space_files import without_original_backup
from uvestudy.settings import Settings
from uvestudy.store import images
from uvestudy.store.backups.keeper import Keeper
from uvestudy.store.backups.restore import restore_if_needed
from uvestudy.store.database import Store, open_store
from uvestudy.study.studies import list_studies
from uvestudy.web import admin, code, demo, limits, review, study
from uvestudy.web.access import Guard, sign_in_routes
from uvestudy.web.admin.uploads import upload_routes
from uvestudy.web.api import NO_TELEMETRY, json_app, refused
from uvestudy.web.gate import Gate
from uvestudy.web.logs import log_to_standard_error
from uvestudy.web.public import public_routes
from uvestudy.web.script import STATIC, STATIC_URL
from uvestudy.web.site import Site, model_host
from uvestudy.web.theme import look

log = logging.getLogger(__name__)

_QUIET: dict[str, Any] = {
    "ssr_mode": False,
    "run_history": False,
    "enable_monitoring": False,
    "show_error": False,
    "mcp_server": False,
    "pwa": False,
}


def mounted_app(site: Site) -> FastAPI:
    """Everything but the demo."""
    app = FastAPI(openapi_url=None)
    answers, other_steps = study.routes(site)
    # Routes are tried in order, and every trial sends an answer and fetches an image.
    app.router.routes += [answers, *public_routes(site).routes, other_steps, *sign_in_routes(site).routes]
    app.mount("/api/demo", json_app(demo.routes(site), limits.DEMO_REQUEST_BYTES))
    app.mount(STATIC_URL, _FreshFiles(directory=STATIC))
    mount = _mount_page(app, "/study", study.page(), look())
    mount.app = study.Sealed(mount.app)
    uploads = json_app(upload_routes(), limits.STAFF_UPLOAD_BYTES)
    app.mount("/api/admin/uploads", Guard(uploads, site, "researcher"))
    for role, area in (("researcher", admin), ("coder", code), ("expert", review)):
        path = staff.PAGES[role]
        page = area.page(site)
        mount = _mount_page(app, path, page, look())
        mount.app = Guard(mount.app, site, role)
        # The researcher's routes serve downloads, which are mostly compressed already.
        api = json_app(area.routes(site), limits.STAFF_REQUEST_BYTES, compress=area is not admin)
        app.mount(f"/api{path}", Guard(api, site, role))
    return app


def serve(settings: Settings, host: str | None = None, port: int | None = None) -> None:
    """Run until interrupted. It starts through `Blocks.launch()`, the only way in which ZeroGPU finds the app."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    _return_large_blocks()
    # Gradio would otherwise summarise its last 10,000 jobs with pandas after each one, for a page that is switched off.
    os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(10**9)
    log_to_standard_error("uvestudy")
    settings = without_original_backup(settings)
    database = "PostgreSQL" if settings.database_url else "SQLite"
    log.info("Starting uvestudy %s on %s. Backup: %s.", __version__, database, settings.backup or "none")
    with ExitStack() as running:
        running.enter_context(own_temporary_folder())
        restore_if_needed(settings)
        store = open_store(settings)
        running.callback(store.close)
        images.sweep(store)
        if host_key := os.environ.get("UVESTUDY_RESEARCHER_KEY", "").strip():
            staff.admit_host(store, host_key)
        keeper = Keeper(store, settings)
        site = Site(settings, store, model_host(settings, store), keeper, lasting_jobs(store, keeper))
        keeper.start()
        running.callback(keeper.stop)
        site.host.start(recruiting=_is_recruiting(store))
        running.callback(site.host.stop)
        running.callback(site.jobs.stop)
        public = demo.page(site)
        url = _launch(site, public, host, port)
        # Starting uvicorn has just given its logger a handler that prints each error's message.
        log_to_standard_error("uvicorn")
        running.callback(public.close, verbose=False)
        # Every full collection would otherwise stop all answers while it walks the libraries' objects.
        gc.freeze()
        gc.enable()
        stopped = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())
        _announce(site, settings.public_url or url)
        while not stopped.wait(1):
            pass
        log.info("Stopping.")


def _is_recruiting(store: Store) -> bool:
    return any(one.state in ("pilot", "open") and not one.practice for one in list_studies(store))


def _return_large_blocks() -> None:
    """Have glibc give freed blocks of 1 MB or more back to the system. It would keep each thread's pictures."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(-3, 1 << 20)  # M_MMAP_THRESHOLD


def _launch(site: Site, public: gr.Blocks, host: str | None, port: int | None) -> str:
    app = mounted_app(site)
    around_the_demo = {
        "routes": app.routes,
        "lifespan": app.router.lifespan_context,
        "middleware": [Middleware(Gate, site=site, demo=public)],
        "exception_handlers": {RequestValidationError: refused},
        **NO_TELEMETRY,
    }
    # The size is set outright, because ZeroGPU's default of one refuses nearly everybody.
    _poll_less(public.queue(max_size=limits.QUEUE_SIZE))
    try:
        _, url, _ = public.launch(
            server_name=host,
            server_port=port,
            app_kwargs=around_the_demo,
            prevent_thread_lock=True,
            quiet=True,
            max_file_size=limits.PUBLIC_UPLOAD,
            footer_links=["api"],
            # Skips Gradio's second request to itself, which gives up after 3 s on a busy machine and ends the server.
            _frontend=False,
            **look(),
            **_QUIET,
        )
    except OSError:
        where = f"{host or 'this machine'}, port {port or os.environ.get('GRADIO_SERVER_PORT', 7860)}"
        taken = f"The server cannot listen on {where}. Another may be there; "
        raise Refusal(Remedy(taken, Option("port", verb="give"), " another number.")) from None
    return str(url).rstrip("/")


def _announce(site: Site, url: str) -> None:
    if key := staff.first_researcher(site.store):
        print(f"Sign in as the researcher, and keep this link to yourself:\n  {url}{staff.sign_in_path(key)}")
    print(f"uvestudy is running at {url}, with its data in {site.store.home}", flush=True)


def _mount_page(app: FastAPI, path: str, page: gr.Blocks, appearance: dict[str, Any]) -> Mount:
    app.router.routes.append(Route(path, _WithSlash(app.router)))
    gr.mount_gradio_app(app, page, path, footer_links=[], max_file_size=limits.STAFF_UPLOAD, **appearance, **_QUIET)
    mount = app.routes[-1]
    assert isinstance(mount, Mount)
    _poll_less(page)
    return mount


def _poll_less(page: gr.Blocks) -> None:
    """Gradio looks at each idle queue a thousand times a second, on the loop that also saves participants' answers."""
    page._queue.sleep_when_free = 0.02 if page.fns else 1
    page._queue.progress_update_sleep_when_free = 1


class _WithSlash:
    """Serves /study as /study/, since Gradio's catch-all route would otherwise answer for it."""

    def __init__(self, router: ASGIApp) -> None:
        self.router = router

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.router({**scope, "path": scope["path"] + "/"}, receive, send)


class _FreshFiles(StaticFiles):
    """Browsers check back for each script, so that an upgrade never mixes old modules with new."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response
