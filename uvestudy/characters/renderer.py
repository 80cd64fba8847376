"""Draws 3D characters in a headless Chromium, with the same scripts that the demo runs in a visitor's browser.

with Renderer() as renderer:
    character = renderer.open("head.glb")
    character.draw(Pose(shapes={"jawOpen": 1}, yaw=20)).save("open.png")
"""

import asyncio
import base64
import io
import shutil
import subprocess
import sys
import threading
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from PIL import Image

from uvestudy.characters import threejs
from uvestudy.characters.contents import Contents
from uvestudy.characters.files import on_disk
from uvestudy.characters.looking import upright_face
from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageFile
from uvestudy.jobs import child_environment

SIDE = 512

_ORIGIN = "http://renderer.invalid/"
_SECONDS = 180
_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_NO_BROWSER = (
    "Drawing a 3D character needs Chromium, and none could be started. Install Chrome, or run: "
    "playwright install --with-deps chromium"
)
_FLAGS = ("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking")
_OPEN = """async (input) => {
    globalThis.stage?.close();
    globalThis.stage = await (await import("/stage.js")).open(input.files[0], findFace);
    stage.sets = await import("/sets.js");
    return stage.describe();
}"""

T = TypeVar("T")


@dataclass(frozen=True)
class Pose:
    """How a character is drawn. The default is its rest pose from the front.

    `shapes` gives blendshapes their weights, which may pass 1. Each eye, named from the character's own side, turns
    by (across, up) degrees. A positive `across` or `yaw` turns towards the picture's right, and a positive `pitch` up.
    """

    shapes: Mapping[str, float] = field(default_factory=dict)
    left_eye: tuple[float, float] = (0, 0)
    right_eye: tuple[float, float] = (0, 0)
    hidden: tuple[str, ...] = ()
    yaw: float = 0
    pitch: float = 0


REST = Pose()


class Renderer:
    """A headless browser that holds one character at a time. It starts at the first `open`."""

    def __init__(self) -> None:
        # Playwright has an event loop of its own, which must not meet that of a notebook or a server.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="renderer", daemon=True)
        self._thread.start()
        self._playwright: Any = None
        self._page: Any = None
        self._character: Character | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self, file: Path | str | ImageFile, name: str | None = None) -> "Character":
        """Load a file and find its head. The character that was open before can no longer be drawn."""
        name, self._character = name or (file.name if isinstance(file, ImageFile) else Path(file).name), None
        with on_disk(file) as path:
            if not self._page:
                threejs.folder()
                self._wait(self._start())
            found = self._call(self._load(path), name)
        self._character = Character(renderer=self, name=name, **found)
        return self._character

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._wait(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def evaluate(self, character: "Character", function: str, argument: Any) -> Any:
        if character is not self._character:
            raise RuntimeError(f"{character.name} is no longer open.")
        return self._call(self._page.evaluate(f"(argument) => ({function})(stage, argument)", argument), character.name)

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _call(self, work: Coroutine[Any, Any, T], name: str) -> T:
        from playwright.async_api import Error

        try:
            return self._wait(asyncio.wait_for(work, _SECONDS))
        except Error as error:
            if refusal := error.message.partition("Refusal: ")[2]:
                raise Refusal(refusal.splitlines()[0]) from None
            if "crashed" not in error.message and "closed" not in error.message:
                raise
            reason = "the browser ran out of memory or was closed"
        except TimeoutError:
            reason = f"it took over {_SECONDS} seconds"
        self._character = None
        self._wait(self._stop())
        raise Refusal(f"{name} could not be drawn: {reason}. Export a lighter copy, such as the head alone.")

    async def _start(self) -> None:
        try:
            from playwright.async_api import Error, async_playwright
        except ImportError:
            raise Refusal("Drawing a 3D character needs a browser. Run: pip install 'uvestudy[characters]'") from None
        self._playwright = self._playwright or await async_playwright().start()
        path = await asyncio.to_thread(_browser, self._playwright.chromium.executable_path)
        try:
            browser = await self._playwright.chromium.launch(executable_path=path, args=_FLAGS, env=child_environment())
        except Error as error:
            raise Refusal(_NO_BROWSER, error.message.splitlines()[:1]) from None
        page = await browser.new_page()
        await page.route("**/*", _answer)
        await page.expose_function("findFace", _find_face)
        await page.goto(_ORIGIN)
        self._page = page

    async def _load(self, path: Path) -> dict[str, Any]:
        await self._page.set_input_files("input", path)
        return await self._page.eval_on_selector("input", _OPEN)

    async def _stop(self) -> None:
        playwright, self._playwright, self._page = self._playwright, None, None
        if playwright:
            await playwright.stop()


def _browser(playwrights_own: str) -> str:
    """The path of an installed Chromium, Chrome or Edge. Where there is none, Playwright downloads its own."""
    if path := next(filter(None, map(shutil.which, (*_BROWSERS, playwrights_own))), None):
        return path
    print("Downloading Chromium, once, to draw 3D characters.", file=sys.stderr)
    command = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
    subprocess.run(command, env=child_environment(), stdout=subprocess.DEVNULL, check=False)
    if not Path(playwrights_own).is_file():
        raise Refusal(_NO_BROWSER)
    return playwrights_own


def _find_face(data_url: str) -> dict[str, Any] | None:
    from uvestudy.faces.finder import find_faces

    try:
        image = _picture(data_url)
        return upright_face(find_faces(image), image.size)
    except Refusal as refusal:
        # Only its message survives the way through the browser and back.
        raise RuntimeError(f"Refusal: {refusal}") from None


def _picture(data_url: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))).convert("RGB")


async def _answer(route: Any) -> None:
    """Serve the renderer's scripts, and let no request reach the network."""
    url = route.request.url
    if url == _ORIGIN:
        await route.fulfill(content_type="text/html", body='<!doctype html><input type="file">')
    elif url.startswith(_ORIGIN) and (path := threejs.script(url.removeprefix(_ORIGIN))):
        await route.fulfill(path=path)
    else:
        await route.abort()


@dataclass(frozen=True)
class Shot:
    """One pose of a series. `levels` holds the numbers that set it apart, such as its yaw."""

    name: str
    pose: Pose
    levels: Mapping[str, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class Character(Contents):
    """An open character: what its file holds, and pictures of its head."""

    renderer: Renderer = field(repr=False)
    name: str

    def draw(self, pose: Pose = REST, side: int = SIDE) -> Image.Image:
        function = "(stage, [pose, side]) => stage.draw(pose, side).toDataURL()"
        return _picture(self.evaluate(function, [self._checked(pose), side]))

    def sweep_poses(self, view: Pose = REST) -> list[Shot]:
        """A few views, the gaze, and the blendshapes alone and in their usual pairs."""
        return self._series("(stage, [view]) => stage.sets.sweepPoses(stage, view)", view)

    def distinct(self, shots: Iterable[Shot], view: Pose = REST) -> Iterator[Shot]:
        """The shots that look neither like `view` nor like an earlier one."""
        self.evaluate("(stage, view) => { stage.isNew = stage.sets.novelty(stage, view) }", self._checked(view))
        return (shot for shot in shots if self.evaluate("(stage, pose) => stage.isNew(pose)", asdict(shot.pose)))

    def turntable(self, steps: int, view: Pose = REST) -> list[Shot]:
        """From one profile to the other."""
        return self._series("(stage, [view, steps]) => stage.sets.turntable(view, steps)", view, steps)

    def graded(self, steps: int, pose: Pose) -> list[Shot]:
        """From the rest pose to the blendshapes of `pose`, in equal steps."""
        return self._series("(stage, [pose, steps]) => stage.sets.graded(pose, steps)", pose, steps)

    def eased(self, pose: Pose) -> list[Shot]:
        """The pose with its strongest blendshapes held to ever lower limits. Each is named by what to do."""
        return self._series("(stage, [pose]) => stage.sets.eased(pose)", pose)

    def evaluate(self, function: str, argument: Any = None) -> Any:
        """Call a JavaScript function with the character's Stage (see static/stage.js) and `argument`."""
        return self.renderer.evaluate(self, function, argument)

    def _series(self, function: str, pose: Pose, steps: int = 2) -> list[Shot]:
        if steps < 2:
            raise Refusal(f"A series needs at least 2 pictures, not {steps}.")
        items = self.evaluate(function, [self._checked(pose), steps])
        return [Shot(item["name"], Pose(**item["pose"]), item["levels"]) for item in items]

    def _checked(self, pose: Pose) -> dict[str, Any]:
        for kind, asked, known in (("blendshape", pose.shapes, self.shapes), ("mesh", pose.hidden, self.meshes)):
            if unknown := [name for name in asked if name not in known]:
                raise Refusal(f"{self.name} has no {kind} called {unknown[0]}. It has: {', '.join(known) or 'none'}.")
        return asdict(pose)
