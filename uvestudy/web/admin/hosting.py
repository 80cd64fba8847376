"""The Hosting tab: where the answers are kept, and whether they would survive."""

from datetime import UTC, datetime

import gradio as gr

from uvestudy.errors import Refusal
from uvestudy.hosting.doctor import examine
from uvestudy.hosting.durability import require_durable
from uvestudy.web.admin.frame import Frame
from uvestudy.web.html import notice, table
from uvestudy.web.site import Site

_NO_BACKUP = (
    "There is no backup. Whoever starts the app can set UVESTUDY_BACKUP to a folder on another disk, or to a private "
    "bucket as hf://buckets/OWNER/NAME."
)
_STATES = {"ok": "Good", "warning": "Warning", "failed": "FAILED"}


def tab(site: Site, frame: Frame) -> None:
    gr.Markdown(
        "Participants must be able to reach this app. `uvestudy deploy OWNER/NAME` puts it on a Hugging Face Space; "
        "the manual's page on hosting has that, and a lab server.\n\n"
        "Each participant's record is backed up before they see their completion code, and everything else whenever "
        "it has changed. Run the checks before you open a study: they fetch the newest snapshot and open it."
    )
    summary = gr.HTML()
    with gr.Row():
        check_button, save_button = gr.Button("Run the checks", variant="primary"), gr.Button("Back up now")
    status = gr.HTML(elem_classes="status")
    findings = gr.HTML()

    def back_up() -> str:
        synced = site.keeper.sync()
        if synced is None:
            raise Refusal(_NO_BACKUP)
        if synced.problems:
            raise Refusal("The backup is up to date, but this needs your attention.", synced.problems)
        return "The backup is up to date."

    def check() -> str:
        rows = [(found.name, _STATES[found.state], found.detail) for found in examine(site.settings)]
        return table(["Check", "Result", "What was found"], rows)

    frame.act(save_button.click, back_up, [], status)
    save_button.click(str, None, findings, show_progress="hidden")
    check_button.click(check, None, findings)
    frame.on_show(lambda _: _summary(site), [summary])


def _summary(site: Site) -> str:
    status = site.keeper.status()
    if status.location is None:
        try:
            require_durable(site.settings)
        except Refusal as refusal:
            return notice(refusal)
        return notice(_NO_BACKUP, "warning")
    rows: list[tuple[str, object]] = [("Kept in", status.location)]
    if status.synced and status.synced_at:
        rows += [
            ("Last brought up to date", _moment(datetime.fromtimestamp(status.synced_at, UTC))),
            ("Newest snapshot", _moment(status.synced.snapshot.taken)),
            ("Finished participants in it", status.synced.participants),
            ("Images", status.synced.images),
        ]
    return table(["Backup", "State"], [*rows, ("Records waiting to be sent", status.waiting)])


def _moment(time: datetime) -> str:
    return f"{time:%d %b %Y, %H:%M:%S} UTC"
