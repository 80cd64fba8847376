"""The participants' routes, store and backups in a process that starts in a moment, to be killed many times.

It leaves out the Gradio pages, which take seconds to build and have no part in saving an answer.
"""

import multiprocessing

import uvicorn
from fastapi import FastAPI

from tests.server import free_port
from uvestudy.settings import Settings
from uvestudy.store.backups.keeper import Keeper
from uvestudy.store.backups.restore import restore_if_needed
from uvestudy.store.database import open_store
from uvestudy.web import limits, study
from uvestudy.web.api import json_app
from uvestudy.web.site import Site

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])


class QuickServer:
    def __init__(self, environment):
        self.environment = environment
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        self.process = _FORKS.Process(target=_serve, args=(self.environment, self.port), daemon=True)
        self.process.start()
        return self

    def kill(self):
        self.process.kill()
        self.process.join()


def _serve(environment, port):
    settings = Settings.from_environment(environment)
    restore_if_needed(settings)
    store = open_store(settings)
    site = Site(settings, store, None, Keeper(store, settings))
    site.keeper.start()
    app = FastAPI()
    app.mount("/api/study", json_app(study.routes(site), limits.PARTICIPANT_REQUEST_BYTES))
    uvicorn.run(app, port=port, log_level="error")
