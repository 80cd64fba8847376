"""Copying a study, downloading it as one file, and creating a study from such a file."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import fastapi
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from uvestudy.errors import Option
from uvestudy.jobs import Work, in_child
from uvestudy.packing.copies import SUFFIX, copy_study, pack_study, unpack_job
from uvestudy.study.studies import get_study, list_studies
from uvestudy.web.admin.fields import Field
from uvestudy.web.admin.screens import Done, Screen, Visit, address
from uvestudy.web.site import Site

share = Screen("share", "Copy and share", "Prepare", 6)
unpack = Screen("unpack", "From a file", "Studies", 3, "Run a study that another lab, or another installation, packed.")


@share.action(Field("name", "Name of the copy", hint="It appears in the participants' link."))
def _copy(visit: Visit, name: str) -> Done:
    made = copy_study(visit.store, visit.study, name, visit.actor)
    return Done(" ".join([f"Created {made.study.name} as a draft.", *made.notes]), address("home", made.study))


@unpack.view
def _view(visit: Visit) -> dict[str, Any]:
    return {"newest": max(list_studies(visit.store), key=lambda study: study.id, default=None)}


@unpack.job(
    Field("file", "The study's file", "file", hint=f"Its name usually ends in {SUFFIX}."),
    Field("name", "Name of the study", placeholder="As in the file", option=Option("as")),
)
def _unpack(visit: Visit, file: Path, name: str) -> Work:
    return in_child(unpack_job, visit.site.settings, file, name, visit.actor)


def routes(site: Site) -> fastapi.APIRouter:
    router = fastapi.APIRouter()

    @router.get("/studies/{study_id}/pack")
    def download(study_id: Annotated[int, fastapi.Path(ge=1, lt=2**31)]) -> FileResponse:
        study, scratch = get_study(site.store, study_id), tempfile.TemporaryDirectory()
        pack_study(site.store, study, path := Path(scratch.name, f"{study.name}{SUFFIX}"))
        headers, cleanup = {"Cache-Control": "no-store"}, BackgroundTask(scratch.cleanup)
        return FileResponse(path, 200, headers, "application/octet-stream", cleanup, filename=path.name)

    return router
