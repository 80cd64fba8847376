"""How participants arrive, and what they leave with."""

import re
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote

from pydantic import Field, field_validator, model_validator

from uvestudy.study.tasks.base import Form

# The parameter that carries a participant's id, and what the platform replaces with it.
_ARRIVALS = {"prolific": ("PROLIFIC_PID", "{{%PROLIFIC_PID%}}"), "sona": ("id", "%SURVEY_CODE%"), "link": ("id", "")}
_PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete?cc={code}"
_RECRUITER_ID = re.compile(r"[\w.@+-]{1,128}")
_UNFILLED = re.compile(r"PROLIFIC_?PID|RVEY_CODE|^X{4}$", re.I)


@dataclass(frozen=True)
class Exit:
    """The code that a participant is shown, and the address that credits it."""

    code: str | None
    url: str | None


class Recruiting(Form):
    platform: Literal["link", "prolific", "sona"] = Field(
        "link", title="Participants come from", json_schema_extra={"labels": {"link": "A plain link", "sona": "SONA"}}
    )
    places: int = Field(0, ge=0, title="Places", description="0 sets no cap.")
    abandon_minutes: float = Field(30, gt=0, title="Minutes without an answer before a place is released")
    completion_code: str = Field(
        "", max_length=100, title="Completion code", description="Left empty, each person gets a code of their own."
    )
    no_consent_code: str = Field("", max_length=100, title="Code for no consent")
    failed_checks_code: str = Field("", max_length=100, title="Code for failed attention checks")
    checks_to_fail: int = Field(2, ge=1, title="Failed checks that lead to that code")
    completion_url: str = Field(
        "",
        max_length=2000,
        title="Completion URL",
        description="May hold {code} and {id}. Prolific needs none. For SONA, paste its client-side completion URL.",
    )
    shared_devices: bool = Field(False, title="Participants share a device, as in a lab")

    @field_validator("completion_code", "no_consent_code", "failed_checks_code", "completion_url")
    @classmethod
    def _trimmed(cls, text: str) -> str:
        return text.strip()

    @field_validator("completion_url")
    @classmethod
    def _a_web_address(cls, url: str) -> str:
        if url and not re.fullmatch(r"https?://\S+", url):
            raise ValueError("must start with https:// and hold no spaces")
        return re.sub(r"(?<=survey_code=)X{4}", "{id}", url)

    @model_validator(mode="after")
    def _can_credit(self) -> Self:
        if self.platform == "prolific" and not self.completion_code:
            raise ValueError("Prolific needs the completion code from the study's page there.")
        if self.platform == "sona" and "{id}" not in self.completion_url:
            raise ValueError("SONA needs its client-side completion URL, which ends in survey_code=XXXX.")
        return self

    @property
    def id_parameter(self) -> str:
        return _ARRIVALS[self.platform][0]

    def link(self, base_url: str, study_name: str) -> str:
        """The address to paste into the platform."""
        parameter, placeholder = _ARRIVALS[self.platform]
        return f"{base_url}/study?s={quote(study_name)}" + (f"&{parameter}={placeholder}" if placeholder else "")

    def on_decline(self) -> Exit:
        return self._exit(self.no_consent_code, None, credit=False) if self.no_consent_code else Exit(None, None)

    def on_finish(self, reference: str, recruiter_id: str | None, failed_checks: int) -> Exit:
        if self.failed_checks_code and failed_checks >= self.checks_to_fail:
            return self._exit(self.failed_checks_code, recruiter_id, credit=False)
        return self._exit(self.completion_code or reference, recruiter_id, credit=True)

    def _exit(self, code: str, recruiter_id: str | None, credit: bool) -> Exit:
        template = self.completion_url or (_PROLIFIC_RETURN if self.platform == "prolific" else "")
        # An address without the code cannot tell outcomes apart: following it would grant credit, as SONA's does.
        if not template or (not credit and "{code}" not in template) or ("{id}" in template and not recruiter_id):
            return Exit(code, None)
        return Exit(code, template.replace("{code}", quote(code, safe="")).replace("{id}", quote(recruiter_id or "")))


def is_recruiter_id(text: str) -> bool:
    """False for a placeholder that the platform did not fill, which would give everyone one identity."""
    return bool(_RECRUITER_ID.fullmatch(text)) and not _UNFILLED.search(text)
