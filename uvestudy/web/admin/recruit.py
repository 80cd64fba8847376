"""The Recruit tab: a study's state, its links and its codes."""

from typing import Any
from urllib.parse import urlencode

import gradio as gr

from uvestudy.hosting.opening import change_state
from uvestudy.study import demo
from uvestudy.study.recruiting import Recruiting
from uvestudy.study.runs import link_key
from uvestudy.study.studies import STATES, get_study, set_recruiting
from uvestudy.study.words import default_words
from uvestudy.web.access import member_of
from uvestudy.web.admin.forms import form_fields, form_values
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.html import render
from uvestudy.web.site import Site

_STATES = {
    "draft": ("Back to draft", "Only the preview link works."),
    "pilot": ("Start a pilot", "People can take part, and their answers stay out of the results."),
    "open": ("Open", "People can take part. The first one freezes the design."),
    "paused": ("Pause", "Nobody new can join. Those who have begun can finish."),
    "closed": ("Close", "Nobody can join or come back to it."),
}


def tab(site: Site, frame: Frame) -> None:
    overview = gr.HTML()
    with gr.Row():
        buttons = {state: gr.Button(_STATES[state][0], min_width=130) for state in STATES}
    state_status = gr.HTML(elem_classes="status")
    link = gr.Textbox(
        label="Link for participants", info="Paste it whole into Prolific or SONA.", buttons=["copy"], elem_id="link"
    )
    gr.Markdown("### Platform, places and codes")
    with gr.Row():
        fields = form_fields(Recruiting, {})
    for field in fields:
        field.min_width = 320
    public = gr.Radio([(text, key) for key, text in demo.POLICIES.items()], label="The model's demo, for all studies")
    save_button = gr.Button("Save these settings", variant="primary")
    status = gr.HTML(elem_classes="status")

    def move(state: str, name: str | None, request: gr.Request) -> str:
        study = change_state(site.store, site.settings, chosen_study(site.store, name), state, member_of(request).name)
        return f"{study.name}: {state}. {_STATES[state][1]}"

    def save(name: str | None, policy: str, *typed: Any) -> str:
        set_recruiting(site.store, chosen_study(site.store, name), form_values(Recruiting, typed))
        demo.set_policy(site.store, policy)
        return "Saved. If you changed the platform, copy the link again."

    def draw(name: str | None, request: gr.Request) -> list[Any]:
        if not name:
            return ["", "", demo.policy(site.store), *(gr.skip() for _ in (*fields, *buttons))]
        study, base = get_study(site.store, name), site.base_url(request)
        summary = render(
            "admin/recruit.html",
            study=study,
            meaning=_STATES[study.state][1],
            preview=f"/study?{urlencode({'s': name, 'preview': link_key(site.store, study, 'preview')})}",
            key=link_key(site.store, study, "rehearsal"),
            base=base,
            stock_consent=study.words["consent"] == default_words()["consent"] and not study.practice,
        )
        barred = {study.state, *(("draft", "pilot") if study.frozen_at else ())}
        usable = (gr.update(interactive=state not in barred) for state in buttons)
        settings = study.recruiting.model_dump().values()
        return [summary, study.recruiting.link(base, name), demo.policy(site.store), *settings, *usable]

    for state, button in buttons.items():
        frame.act(button.click, move, [gr.State(state), frame.study], state_status)
    frame.act(save_button.click, save, [frame.study, public, *fields], status)
    frame.on_show(draw, [overview, link, public, *fields, *buttons.values()])
