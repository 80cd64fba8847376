"""A screen of the workspace: its address, what it shows, and what its forms do.

A module of this package declares one, and `templates/admin/NAME.html` draws it with the macros of `ui.html`:

    screen = Screen("staff", "Staff", "Staff", order=1, lede="Each person signs in with a link of their own.")

    @screen.view
    def _view(visit: Visit) -> dict[str, Any]:
        return {"members": list_staff(visit.store)}

    @screen.action(Field("name", "Name or initials"))
    def _invite(visit: Visit, name: str) -> str:
        ...

A study's screens carry its id in every address, so an action can reach no other study.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

from fastapi import Request
from markupsafe import Markup

from uvestudy.jobs import Job, Work
from uvestudy.store.database import Store
from uvestudy.study.studies import Study
from uvestudy.web.access import member_of
from uvestudy.web.admin.fields import Field, read_fields
from uvestudy.web.admin.markup import TEMPLATES
from uvestudy.web.site import Site

_F = TypeVar("_F", bound=Callable[..., Any])
_Item = TypeVar("_Item")
# Fields, or a function that makes them from what is stored now.
Fields = Field | Callable[["Visit"], Sequence[Field]]

GROUPS = ("Studies", "Images", "Models", "Staff", "Hosting")
STUDY_GROUPS = ("Home", "Prepare", "Collect", "Code", "Results")
ROUTE = "/api/admin/screens"


@dataclass(frozen=True)
class Done:
    """What an action may give in place of words alone: a `link` to copy, or an address to `go` to."""

    message: str = ""
    go: str = ""
    link: str = ""


class Question(Exception):
    """An action needs a yes before it goes on."""

    def __init__(self, question: str, yes: str) -> None:
        super().__init__(question)
        self.question, self.yes = question, yes


@dataclass(frozen=True)
class Edit:
    """The fields that were changed in an editor, and what all of them hold in the store."""

    changes: Mapping[str, Any]
    stored: Mapping[str, Any]

    @property
    def values(self) -> dict[str, Any]:
        return {**self.stored, **self.changes}


@dataclass(frozen=True)
class Action:
    """What a form does. After a success, an "action" is emptied and a "job" stays as it was typed."""

    kind: Literal["action", "editor", "job"]
    function: Callable[..., Any]
    fields: Sequence[Fields]
    by_query: bool = False

    def fields_for(self, visit: "Visit") -> list[Field]:
        return [one for given in self.fields for one in ([given] if isinstance(given, Field) else given(visit))]


@dataclass(eq=False)
class Screen:
    """`group` is one of GROUPS or STUDY_GROUPS. It is in the menu, at its `order`, wherever it is `offered`.

    The decorators name each action and part after its function, without the underscore.
    """

    name: str
    title: str
    group: str
    order: int = 1
    lede: str = ""
    offered: Callable[["Visit"], bool] = lambda visit: True
    values: Callable[["Visit"], Mapping[str, Any]] = lambda visit: {}
    actions: dict[str, Action] = field(default_factory=dict)
    parts: dict[str, Callable[["Visit"], str]] = field(default_factory=dict)

    @property
    def of_study(self) -> bool:
        return self.group in STUDY_GROUPS

    def view(self, function: _F) -> _F:
        """`function(visit)` gives the template's values. It must change nothing, since it answers a GET."""
        self.values = function
        return function

    def part(self, function: _F) -> _F:
        """`function(visit)` gives HTML from `visit.render`, which `ui.live` shows and keeps up to date."""
        self.parts[function.__name__.lstrip("_")] = function
        return function

    def action(self, *fields: Fields) -> Callable[[_F], _F]:
        """`function(visit, **values)` gives what to say, or a `Done`, or raises a Refusal."""
        return self._adding("action", fields)

    def editor(self, *fields: Fields) -> Callable[[_F], _F]:
        """As `action`, for fields whose values are stored: `function(visit, edit)`.

        The browser keeps unsaved changes and says so. A change to what someone else has changed is refused once.
        """
        return self._adding("editor", fields)

    def job(self, *fields: Fields, by_query: bool = False) -> Callable[[Callable[..., Work]], Callable[..., Work]]:
        """`function(visit, **values)` gives the Work. Each study has its own run; with `by_query`, each query too."""
        return self._adding("job", fields, by_query)

    def _adding(self, kind: Any, fields: Sequence[Fields], by_query: bool = False) -> Callable[[_F], _F]:
        def add(function: _F) -> _F:
            self.actions[function.__name__.lstrip("_")] = Action(kind, function, fields, by_query)
            return function

        return add


@dataclass(frozen=True)
class Visit:
    """One request for a screen, or to one of its forms."""

    site: Site
    screen: Screen
    request: Request
    addressed: Study | None = None
    confirmed: bool = False

    @property
    def store(self) -> Store:
        return self.site.store

    @property
    def study(self) -> Study:
        """The one in the address, as it was when the request came."""
        assert self.addressed, f"{self.screen.name} is not a study's screen"
        return self.addressed

    @property
    def actor(self) -> str:
        return member_of(self.request).name

    @property
    def scope(self) -> str:
        """Under what the browser keeps unsaved changes. The time tells a study from another home's of the same id."""
        whose = f"{member_of(self.request).id}/"
        return f"{whose}{self.study.id}-{self.study.created_at:.0f}/" if self.screen.of_study else f"{whose}all/"

    def query(self, fields: Sequence[Field]) -> dict[str, Any]:
        """The values of a `ui.filter` form, which are in the screen's address."""
        given = self.request.query_params
        return read_fields(fields, {name: given.getlist(name) for name in given})

    def paged(self, items: Sequence[_Item], size: int) -> tuple[Sequence[_Item], dict[str, int]]:
        """The items on the page that the address names, and the `page` and `pages` for the macro `ui.pager`."""
        pages = math.ceil(len(items) / size)
        page = min(max(self.query([Field("page", "Page", "whole", 1)])["page"], 1), pages)
        return items[(page - 1) * size : page * size], {"page": page, "pages": pages}

    def confirm(self, question: str, yes: str) -> None:
        """Go on only once the researcher has been asked. The action then runs again from its start."""
        if not self.confirmed:
            raise Question(question, yes)

    def job(self, name: str) -> Job:
        query = self.request.url.query if self.screen.actions[name].by_query else ""
        return self.site.jobs[self.screen.name, name, self.addressed and self.addressed.id, query]

    def route(self, name: str, verb: str = "") -> str:
        """Where one of this screen's actions or parts is served."""
        place = f"{ROUTE}/{_path(self.screen.name, self.addressed)}/{name}{verb}"
        return f"{place}?{self.request.url.query}".removesuffix("?")

    def render(self, template: str, **values: Any) -> Markup:
        """A file of `templates/admin/`. It has `visit`, `ui` and `address`, and on a study's screen `study`."""
        ui = TEMPLATES.get_template("ui.html").make_module({"visit": self, "address": address})
        given = {"visit": self, "ui": ui, "address": address, "study": self.addressed}
        return Markup(TEMPLATES.get_template(template).render(given | values))


def address(screen: str, study: Study | None = None, **query: object) -> str:
    """The link to a screen."""
    return f"/admin#/{_path(screen, study)}?{urlencode(query, doseq=True)}".removesuffix("?")


def _path(screen: str, study: Study | None) -> str:
    return f"studies/{study.id}/{screen}" if study else screen
