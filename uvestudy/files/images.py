"""The one image loader. People and models see the pixels that it returns, and no others."""

import base64
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from uvestudy.errors import Refusal

MAX_SIDE = 1024
MAX_PIXELS = 80_000_000
MAX_IMAGE_BYTES = 100_000_000
MAX_CLIP_BYTES = 500_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".apng", ".webp", ".heic", ".heif"),
    *(".avif", ".tif", ".tiff", ".bmp", ".gif"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".wmv", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".3gp", ".flv", ".ogv", ".mxf"),
)

# Pillow knows dozens more, some of which start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
# These decoders hold several copies of a picture, and each row or column of any picture costs memory of its own.
_MAX_PIXELS_OF = {"WEBP": 25_000_000, "AVIF": 25_000_000}
_LONGEST_SIDE = 50_000
_STRIP_PIXELS = 2_000_000
_LARGE_PIXELS = 8_000_000
_ONE_LARGE_AT_A_TIME = Lock()
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_TIFF_BYTES = 640_000_000
# By TIFF's photometric interpretation: white is zero, black is zero, RGB and inks.
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 5: "CMYK"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# It would print its own complaints about a damaged file, beside the refusal.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
# Whatever Pillow would warn of is past MAX_PIXELS, and is refused in words of our own.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def load_image(
    source: Path | str | bytes | Image.Image, name: str | None = None, max_side: int = MAX_SIDE
) -> Image.Image:
    """The picture upright, in sRGB, on white, at most `max_side` pixels a side and without metadata.

    An animation or a file of several pages gives its first frame. `name` is what a refusal calls the image.
    """
    name = name or (Path(source).name if isinstance(source, Path | str) else "The image")
    try:
        if isinstance(source, Image.Image):
            _check_size(source.size, name, source.format)
            return _normalise(source, max_side)
        content = file_bytes(source, name)
        if content.startswith(_TIFF_STARTS) and (deep := _deep_tiff(content, name)):
            return _normalise(deep, max_side)
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            _check_size(image.size, name, image.format)
            skip_fallback(image)
            # A JPEG decodes at a half, a quarter or an eighth of its size for that much less time and memory.
            image.draft(None, fitted(image.size, 2 * max_side))
            # Decoding takes up to four bytes a pixel, however small the file is.
            with _ONE_LARGE_AT_A_TIME if image.width * image.height > _LARGE_PIXELS else nullcontext(), closing(image):
                return _normalise(image, max_side)
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels(name) from None
    except UnidentifiedImageError:
        raise Refusal(
            f"{name} is not an image that can be read. Use a whole JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF file."
        ) from None
    except Exception as error:
        # Each decoder has errors of its own for a damaged file, from SyntaxError to struct.error.
        raise Refusal(f"{name} is truncated or damaged. Copy or export it again.") from error


def png_bytes(image: Image.Image, comment: str | None = None) -> bytes:
    """The PNG file of a loaded image. Loading it again gives the same pixels."""
    buffer, text = io.BytesIO(), PngImagePlugin.PngInfo()
    if comment:
        text.add_text("Comment", comment)
    image.save(buffer, "PNG", compress_level=3, pnginfo=text)
    return buffer.getvalue()


def data_url(image: Image.Image) -> str:
    """The picture as a JPEG inside a URL, for a page that must stand alone."""
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=92)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def check_file_size(size: int, name: str, most: int = MAX_IMAGE_BYTES) -> None:
    if size == 0:
        raise Refusal(f"{name} is empty. Copy or export it again.")
    if size > most:
        raise Refusal(
            f"{name} is {size / 1e6:,.0f} MB, past the limit of {most / 1e6:.0f} MB. "
            "Save a picture as a JPEG and a video as an H.264 MP4, or at a smaller size."
        )


def file_bytes(source: Path | str | bytes, name: str, most: int = MAX_IMAGE_BYTES) -> bytes:
    if isinstance(source, bytes):
        check_file_size(len(source), name, most)
        return source
    try:
        check_file_size(Path(source).stat().st_size, name, most)
        return Path(source).read_bytes()
    except OSError as error:
        raise Refusal(f"{name} cannot be opened ({error.strerror}). Check the path {source}.") from None


def skip_fallback(image: Image.Image) -> None:
    """Move an animated PNG past the picture that it holds for programs that cannot animate, if it has one."""
    if image.format == "PNG" and image.info.get("default_image"):
        # Pillow would draw the first frame over the fallback.
        image.paste(0, (0, 0, *image.size))
        image.seek(1)
        image.blend_op = 0  # type: ignore[attr-defined]


def _deep_tiff(content: bytes, name: str) -> Image.Image | None:
    """A TIFF in eight bits, or None if it is so already. Pillow misreads or rejects many deep and planar ones."""
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page: Any = file.pages.first
        planar = page.planarconfig == 2 and page.samplesperpixel > 1
        if np.max(page.bitspersample) <= 8 and page.sampleformat == 1 and not planar:
            return None
        _check_size((page.imagewidth, page.imagelength), name)
        if page.photometric not in _TIFF_MODES or page.dtype is None or page.dtype.kind not in "uif":
            raise Refusal(f"{name} is a kind of TIFF that cannot be read. Save it as an RGB TIFF or a PNG.")
        if max(page.nbytes, np.prod(page.chunks, dtype=float) * page.dtype.itemsize) > _MAX_TIFF_BYTES:
            raise Refusal(f"{name} unpacks to over {_MAX_TIFF_BYTES // 10**6} MB. Save it smaller, or in 8 bits.")
        with _ONE_LARGE_AT_A_TIME:
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            image = _tiff_picture(np.moveaxis(planes[..., 0], 0, -1) if planar else planes[0], page)
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        return image


def _tiff_picture(samples: np.ndarray, page: Any) -> Image.Image:
    mode = _TIFF_MODES[page.photometric]
    colours = len(mode)
    # The first extra sample may be alpha: 1 if the colours were multiplied by it, and 2 if not.
    if page.extrasamples and page.extrasamples[0] and mode != "CMYK":
        mode += "a" if page.extrasamples[0] == 1 else "A"
    strips = np.array_split(samples[..., : len(mode)], samples.size // _STRIP_PIXELS + 1)
    if samples.dtype.kind == "f" or samples.dtype.itemsize > 2:
        brightest = max(_finite(strip).max(initial=0) for strip in strips)
        white = _white_for(brightest, floating=samples.dtype.kind == "f")
    else:
        white = 2 ** (np.max(page.bitspersample).item() - (samples.dtype.kind == "i")) - 1
    pixels = np.concatenate([_eight_bits(_finite(strip), white) for strip in strips])
    if page.photometric == 0:
        pixels[..., :colours] = 255 - pixels[..., :colours]
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).convert(mode.upper())


def _check_size(size: tuple[int, int], name: str, kind: str | None = None) -> None:
    most = _MAX_PIXELS_OF.get(kind or "", MAX_PIXELS)
    if size[0] * size[1] > most or max(size) > _LONGEST_SIDE:
        raise _too_many_pixels(f"{name} ({size[0]:,} × {size[1]:,})", most)


def _too_many_pixels(name: str, most: int = MAX_PIXELS) -> Refusal:
    return Refusal(
        f"{name} is past the limit of {most // 1_000_000} million pixels, or {_LONGEST_SIDE:,} a side. "
        f"Save it at a smaller size: only {MAX_SIDE:,} pixels a side are used."
    )


def _normalise(image: Image.Image, max_side: int) -> Image.Image:
    image.load()
    # Read after loading: the TIFF and HEIC decoders turn the picture themselves and then clear the tag.
    turn = _turn(image)
    small = _shrunk(image, max_side)
    flat = Image.new("RGB", small.size, "white")
    alpha = small.getchannel("A") if small.mode in ("LA", "RGBA") else None
    flat.paste(_srgb(small, image.info), mask=alpha)
    return flat if turn is None else flat.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        # Browsers show a sound picture with broken metadata as it is stored.
        return None


def _eight_bit_mode(image: Image.Image) -> str:
    """L, LA, RGB, RGBA or CMYK: the modes that can be resampled and colour-managed."""
    if image.mode == "CMYK":
        return "CMYK"
    grey = _is_deep_grey(image) or image.mode in ("1", "L", "LA", "La")
    return ("L" if grey else "RGB") + "A" * image.has_transparency_data


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    height = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, height):
        yield top, image.crop((0, top, image.width, min(top + height, image.height)))


def _finite(samples: Image.Image | np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.asarray(samples, dtype=np.float32), posinf=0, neginf=0)


def _eight_bits(values: np.ndarray, white: float) -> np.ndarray:
    return np.clip(np.rint(values * (255 / white)), 0, 255).astype(np.uint8)


def _white_of(image: Image.Image) -> float:
    if image.mode not in ("F", "I"):
        return 65535
    return _white_for(max(_finite(strip).max() for _, strip in _strips(image)), floating=image.mode == "F")


def _white_for(brightest: float, floating: bool) -> float:
    """Programs that write 32 bits disagree on the value of white, so the brightest pixel decides."""
    whites = (1, 255, 65535) if floating else (255, 65535, 2**31 - 1, 2**32 - 1)
    # Floating-point renders overshoot white a little in their highlights.
    slack = 4 if floating else 1
    return next((white for white in whites if brightest <= white * slack), brightest)


def _eight_bit_grey(image: Image.Image, white: float) -> Image.Image:
    """Scale deep grey down. Pillow's own conversion clips at 255, which turns a 16-bit photograph white."""
    values = _finite(image)
    grey = Image.fromarray(_eight_bits(values, white))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    factor = min(1, side / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _shrunk(image: Image.Image, max_side: int) -> Image.Image:
    """The picture in eight bits and fitted to `max_side`, without a second copy of it at its full size."""
    size, mode, lanczos = fitted(image.size, max_side), _eight_bit_mode(image), Image.Resampling.LANCZOS
    if image.mode == mode and (size == image.size or not mode.endswith("A")):
        return image if size == image.size else image.resize(size, lanczos, reducing_gap=3)
    white = _white_of(image) if _is_deep_grey(image) else None
    # Resampling goes across and then down, so narrowing each strip first gives the same pixels.
    resampled_mode = mode if size == image.size else mode.replace("A", "a")
    narrow = Image.new(resampled_mode, (size[0], image.height))
    for top, strip in _strips(image):
        strip = (_eight_bit_grey(strip, white) if white else strip).convert(mode).convert(resampled_mode)
        narrow.paste(strip.resize((size[0], strip.height), lanczos), (0, top))
    return narrow.resize(size, lanczos).convert(mode)


def _srgb(image: Image.Image, info: dict[Any, Any]) -> Image.Image:
    colours = image.convert(image.mode.removesuffix("A"))
    if profile := info.get("icc_profile"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), colours.mode, "RGB").apply(colours)
        except (OSError, TypeError, ImageCms.PyCMSError):
            # As in a browser, a profile that is broken or made for another mode counts as none.
            pass
    # A PNG's gamma counts unless it says that it is sRGB, or gives the 1/2.2 that stands for sRGB.
    elif "srgb" not in info and (gamma := info.get("gamma")) and abs(gamma * 2.2 - 1) > 0.02:
        light = (np.arange(256) / 255) ** (1 / gamma)
        levels = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        return colours.convert("RGB").point(_eight_bits(levels, 1).tolist() * 3)
    return colours.convert("RGB")
