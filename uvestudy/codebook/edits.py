"""Single edits. Each gives the rows of the next version, for `revision.revise`."""

from dataclasses import dataclass, replace

from uvestudy.codebook.entries import Codebook
from uvestudy.codebook.revision import Row, rows_of
from uvestudy.codebook.table import items_of, tidy
from uvestudy.errors import Refusal


@dataclass(frozen=True)
class Wording:
    """What a person writes for an entry. Synonyms are separated by commas."""

    label: str
    definition: str = ""
    example: str = ""
    synonyms: str = ""

    def under(self, parents: tuple[str, ...]) -> Row:
        path = tuple(map(tidy, (*parents, self.label)))
        return Row(path, "", tidy(self.definition), tidy(self.example), items_of(self.synonyms))


def add(codebook: Codebook, parents: tuple[str, ...], wording: Wording) -> list[Row]:
    """Add an entry under the labels `parents`, which are themselves added if they are new."""
    return [*rows_of(codebook), wording.under(parents)]


def reword(codebook: Codebook, entry_id: str, wording: Wording) -> list[Row]:
    """Change an entry's label, definition, example or synonyms. Its codes carry over."""
    changed = replace(wording.under(_path(codebook, entry_id)[:-1]), id=entry_id)
    return [changed if row.id == entry_id else row for row in rows_of(codebook)]


def merge(codebook: Codebook, entry_id: str, into: str) -> list[Row]:
    """Fold an entry, with everything under it, into another of its level. Its codes carry over."""
    path, target = _path(codebook, entry_id), _path(codebook, into)
    if entry_id == into or len(path) != len(target):
        raise Refusal(f"{codebook.title(entry_id)} can be merged only into another entry of its own level.")
    gone, branch = codebook.by_id[entry_id], codebook.branch(entry_id)
    kept = [row for row in rows_of(codebook) if row.id not in branch]
    moved = [replace(row, path=target + row.path[len(path) :]) for row in rows_of(codebook) if row.id in branch[1:]]
    # Coders go on finding the merged entry by the words that they are used to.
    synonyms = tuple(dict.fromkeys((*codebook.by_id[into].synonyms, gone.label, *gone.synonyms)))
    return [replace(row, synonyms=synonyms, replaces=(entry_id,)) if row.id == into else row for row in kept] + moved


def split(codebook: Codebook, entry_id: str, wording: Wording) -> list[Row]:
    """Add a sibling that takes over part of an entry's meaning. The entry's texts are coded again."""
    return [*rows_of(codebook), replace(wording.under(_path(codebook, entry_id)[:-1]), replaces=(entry_id,))]


def remove(codebook: Codebook, entry_id: str) -> list[Row]:
    """Drop an entry and everything under it. Their texts are coded again."""
    _path(codebook, entry_id)
    branch = codebook.branch(entry_id)
    return [row for row in rows_of(codebook) if row.id not in branch]


def _path(codebook: Codebook, entry_id: str) -> tuple[str, ...]:
    if entry_id not in codebook.by_id:
        raise Refusal(
            f"Version {codebook.version} of the codebook has no entry {entry_id!r}. Choose one from its list."
        )
    return codebook.paths[entry_id]
