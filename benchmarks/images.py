"""The memory that huge pictures take to load, and a study's download.

    python -m benchmarks.images [FOLDER…]

Each is a ratio within one run: against one decoded copy of the picture, and against the stored PNGs of each folder.
"""

import argparse
import io
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from uvestudy.files.folders import image_files
from uvestudy.files.images import load_image, png_bytes
from uvestudy.web.pictures import webp_bytes

_SIDE = 8900
_AT_ONCE = 3


def _blank_png() -> bytes:
    return png_bytes(Image.new("RGBA", (_SIDE, _SIDE)))


def _added_megabytes(png: bytes) -> float:
    """How far loading raises the peak of a fresh process. Linux counts it in kilobytes."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(load_image, [png] * _AT_ONCE))
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000


def _report_download(folder: Path) -> None:
    stored, sent, same = 0, 0, []
    for file in image_files(folder):
        image = file.load()
        png = png_bytes(image)
        webp = webp_bytes(png)
        stored, sent = stored + len(png), sent + len(webp)
        same.append(Image.open(io.BytesIO(webp)).convert(image.mode).tobytes() == image.tobytes())
    print(f"{folder}: WebP is {1 - sent / stored:.0%} smaller; {sum(same)} of {len(same)} have the same pixels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    for folder in parser.parse_args().folders:
        _report_download(folder)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        added = pool.submit(_added_megabytes, pool.submit(_blank_png).result()).result()
    print(
        f"{_AT_ONCE} blank {_SIDE:,}² PNGs at once: {added:.0f} MB, {added / (4 * _SIDE**2 / 1e6):.2f} decoded copies"
    )


if __name__ == "__main__":
    main()
