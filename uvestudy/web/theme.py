"""The look that all pages share. Its fonts are the device's own, so no page calls another site."""

from typing import Any

import gradio as gr

from uvestudy.web.script import STATIC_URL


def look(*stylesheets: str) -> dict[str, Any]:
    """Arguments for launching or mounting a page, with more stylesheets from `web/static/`."""
    theme = gr.themes.Default(
        primary_hue="teal",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in ("system-ui", "Segoe UI", "Noto Sans", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "Consolas", "monospace")],
    ).set(
        color_accent="*primary_700",
        body_text_color_subdued="*neutral_600",
        body_text_color_subdued_dark="*neutral_300",
        block_info_text_color="*neutral_600",
        block_info_text_color_dark="*neutral_300",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover_dark="*primary_800",
        button_primary_border_color="*primary_700",
    )
    links = (f'<link rel="stylesheet" href="{STATIC_URL}/{path}">' for path in ("site/site.css", *stylesheets))
    return {"theme": theme, "head": "".join(links)}
