"""UVE-R: every call to a model, each image's drafts, the versions of its rationale, and the votes on them."""

from sqlalchemy import JSON, Column, Double, Integer, Text, UniqueConstraint

from uvestudy.store.schema.core import numbered, owner

# `request` is a hash of the model, the pixels and the prompt. A failed call has an error in place of an answer.
rationale_calls = numbered(
    "rationale_calls",
    owner("stimulus_id", "stimuli", index=True),
    Column("request", Text, nullable=False, index=True),
    Column("model", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("prompt", Text, nullable=False),
    Column("answer", Text),
    Column("error", Text),
    Column("prompt_tokens", Integer, nullable=False),
    Column("answer_tokens", Integer, nullable=False),
    Column("at", Double, nullable=False),
)

# A rationale is of the pixels that the models saw, so an image that is replaced is drafted anew.
rationales = numbered(
    "rationales",
    owner("stimulus_id", "stimuli"),
    Column("sha256", Text, nullable=False),
    Column("drafts", JSON, nullable=False),
    UniqueConstraint("stimulus_id", "sha256"),
)

# The first version is the fusion. `approvals`, `needed` and `panel` are filled when its vote closes.
rationale_versions = numbered(
    "rationale_versions",
    owner("rationale_id", "rationales", index=True),
    Column("author", Text, nullable=False),
    Column("parts", JSON, nullable=False),
    Column("note", Text, nullable=False),
    Column("approvals", Integer),
    Column("needed", Integer),
    Column("panel", Integer),
    Column("at", Double, nullable=False),
)

# An expert's newest row holds. `expert_id` is no foreign key, as a vote must outlast the study of its expert's link.
rationale_votes = numbered(
    "rationale_votes",
    owner("version_id", "rationale_versions", index=True),
    Column("expert_id", Integer, nullable=False),
    Column("expert", Text, nullable=False),
    Column("points", JSON, nullable=False),
    Column("comment", Text, nullable=False),
    Column("at", Double, nullable=False),
)
