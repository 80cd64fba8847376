"""`uvestudy practice`: the study to try every role on."""

from uvestudy.cli.commands import Call, Commands


def register(commands: Commands) -> None:
    commands.add("practice add", add)
    commands.add("practice remove", remove)


def add(call: Call) -> None:
    """Add the practice study, and print a link for each role.

    Its faces are drawn, and its ratings are made up: none is from people. Run it again to see the links.
    """
    from uvestudy.practice.study import add_practice, role_paths

    study = add_practice(call.store)
    paths = role_paths(call.store, study)
    links = {role: (call.settings.public_url or "") + path for role, path in paths.items()}
    lines = [
        f"The study “{study.name}” is open. Its faces are drawn, and its ratings are not from people.",
        "Try each role at these links:" if call.settings.public_url else "Add these to the address of the app:",
        *(f"  {role:<12} {link}" for role, link in links.items()),
    ]
    call.show({"study": study.name, "links": links}, "\n".join(lines))


def remove(call: Call) -> None:
    """Erase the practice study, with its faces and all that was done in it."""
    from uvestudy.practice.study import remove_practice

    removed = remove_practice(call.store)
    call.show({"removed": removed}, "The practice study is gone." if removed else "There is no practice study.")
