"""The Assessment, its prompts, its text form and its parser."""
