"""What the child process does for `clips.py`: videos are decoded by PyAV, and animations by Pillow."""

import heapq
import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import av.filter
import numpy as np
from PIL import Image, ImageOps

from uvestudy.errors import Refusal
from uvestudy.files.clips import MAX_FRAME_SIDE, Limits, demuxer_of, unreadable
from uvestudy.files.images import MAX_SIDE, fitted, load_image, skip_fallback
from uvestudy.files.isolation import Piece, piece_of

Source = Path | bytes

_ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")
_SKETCH = (48, 48)
_SKETCHER = av.video.reformatter.VideoReformatter()
# FFmpeg's numbers for the PQ and HLG curves, and for the BT.2020 and P3 primaries.
_HDR_TRANSFERS, _WIDE_PRIMARIES = (16, 18), (9, 11, 12)
# FFmpeg's own VP8 and VP9 decoders drop transparency.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# By the signs of the display matrix's four terms.
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}

_TICK = Fraction(1, 90_000)
_MOST_PER_SECOND = 60
_SAMPLE_RATE = 48_000
_SILENCE = 0.001  # −60 dB
_H264 = {"preset": "veryfast", "profile": "main", "crf": "20", "maxrate": "2500k", "bufsize": "5000k", "bf": "0"}


@dataclass(frozen=True)
class _Raw:
    """A frame whose pixels are converted only if asked for. For an animation, ask before taking the next frame."""

    time: float
    duration: float
    size: tuple[int, int]
    image: Callable[[], Image.Image]
    sketch: Callable[[], np.ndarray]


def count_frames(content: bytes, name: str, limits: Limits) -> Iterator[Piece]:
    """Check the limits without decoding. Packets are counted, since many screen recordings declare a wrong count."""
    if demuxer_of(content):
        yield {"count": _count_packets(content, name, limits)}, b""
        return
    with _damage(name), Image.open(io.BytesIO(content), formats=_ANIMATIONS) as animation:
        count = getattr(animation, "n_frames", 1) - bool(animation.info.get("default_image"))
        if count > 1:
            _check(name, limits, count, animation.size, count * math.prod(animation.size))
    yield {"count": count}, b""


def every_nth(source: Source, name: str, limits: Limits, every: int) -> Iterator[Piece]:
    for number, seconds, frame in _frames(source, name, limits):
        if number % every == 0:
            yield piece_of(frame.image(), number=number, seconds=seconds)


def sample(source: Source, name: str, limits: Limits, most: int) -> Iterator[Piece]:
    """Decodes the clip twice, so that only small sketches of its frames are held."""
    seen = [(seconds, frame.duration, frame.sketch()) for _, seconds, frame in _frames(source, name, limits)]
    starts, durations, sketches = zip(*seen, strict=True)
    chosen = _choose(np.array(starts), starts[-1] + durations[-1], sketches, most)
    for number, seconds, frame in _frames(source, name, limits):
        if number in chosen:
            yield piece_of(frame.image(), number=number, seconds=seconds)
        if number == max(chosen):
            return


def _choose(starts: np.ndarray, end: float, sketches: Sequence[np.ndarray], most: int) -> set[int]:
    """The frames on screen at even times, and then, one by one, the frame least like all those chosen so far."""
    times = np.linspace(0, end, math.ceil(most / 2), endpoint=False)
    by_time = list(np.unique(np.searchsorted(starts, times + 1e-6, side="right") - 1))
    pixels = np.array(sketches, dtype=np.float32).reshape(len(starts), -1)
    unlike, away = np.full(len(starts), np.inf), np.full(len(starts), np.inf)
    chosen: set[int] = set()
    while len(chosen) < min(most, len(starts)):
        # Among frames that look the same, the one furthest in time from any that is chosen.
        number = int(by_time.pop() if by_time else np.lexsort((away, unlike))[-1])
        chosen.add(number)
        difference = pixels - pixels[number]
        unlike = np.minimum(unlike, np.einsum("ij,ij->i", difference, difference))
        away = np.minimum(away, np.abs(starts - starts[number]))
        unlike[number] = -1
    return chosen


def convert(content: bytes, name: str, limits: Limits) -> Iterator[Piece]:
    """Every frame keeps its time, up to 60 a second. The file's metadata, such as where it was filmed, is left out."""
    frames = _frames(content, name, limits)
    first = next(frames)
    width, height = (max(2, side - side % 2) for side in first[2].image().size)
    with TemporaryDirectory() as folder:
        # The index goes to the front, so that playing can start early. FFmpeg needs a real file for that.
        path = Path(folder, "clip.mp4")
        with av.open(path, "w", options={"movflags": "faststart", "fflags": "bitexact"}) as output:
            video = output.add_stream("libx264", _MOST_PER_SECOND, _H264, width=width, height=height, time_base=_TICK)
            settings = video.codec_context
            # One thread, because under a cap on the bit rate several give different bytes from run to run.
            settings.thread_count, settings.pix_fmt, settings.time_base = 1, "yuv420p", _TICK
            # BT.709 with the sRGB curve, so that a clip has the colours that a picture would.
            settings.colorspace, settings.color_primaries, settings.color_trc, settings.color_range = 1, 1, 13, 1
            packets = _video_packets(video, chain([first], frames))
            seconds = float((packets[-1].pts + packets[-1].duration) * _TICK)
            if demuxer_of(content) and (sound := _sound(content, name, first[2].time, seconds)) is not None:
                audio = output.add_stream("aac", _SAMPLE_RATE, layout="stereo", bit_rate=128_000)
                sounds = _audio_packets(audio, sound)
                packets = list(heapq.merge(packets, sounds, key=lambda packet: packet.dts * packet.time_base))
            output.mux(packets)
        converted = path.read_bytes()
    yield {}, converted


def _video_packets(stream: Any, frames: Iterator[tuple[int, float, _Raw]]) -> list[Any]:
    packets, size, slot, end = [], (stream.width, stream.height), -1, 0.0
    for _, seconds, frame in frames:
        end = seconds + frame.duration
        # The quarter allows for times that were rounded to milliseconds.
        if (now := math.floor(seconds * _MOST_PER_SECOND + 0.25)) <= slot:
            continue
        slot, image = now, frame.image()
        # H.264 needs even sides. A frame of another size altogether, as in a resized screen recording, is fitted in.
        near = all(0 <= ours - even <= 1 for ours, even in zip(image.size, size, strict=True))
        image = image.crop((0, 0, *size)) if near else ImageOps.pad(image, size, color="white")
        picture = av.VideoFrame.from_image(image).reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range=1)
        picture.pts, picture.time_base = round(seconds / _TICK), _TICK
        packets += stream.encode(picture)
    packets += stream.encode(None)
    ends = [*(packet.pts for packet in packets[1:]), round(end / _TICK)]
    for packet, until in zip(packets, ends, strict=True):
        packet.duration = max(1, until - packet.pts)
    return packets


def _sound(content: bytes, name: str, start: float, seconds: float) -> np.ndarray | None:
    """The sound in stereo while the frames play, with any gaps filled. None if there is only silence."""
    with _damage(name), _container(content, name) as container:
        # An iPhone adds a track of spatial sound that FFmpeg cannot decode.
        if (stream := next((one for one in container.streams.audio if one.codec_context), None)) is None:
            return None
        frames = container.decode(stream)
        if (first := next(frames, None)) is None:
            return None
        graph = av.filter.Graph()
        source = graph.add_abuffer(
            sample_rate=first.sample_rate, format=first.format.name, layout=first.layout.name, time_base=first.time_base
        )
        aligned = graph.add("aresample", f"async=1:first_pts={round(start * first.sample_rate)}")
        stereo = graph.add("aformat", f"fltp:{_SAMPLE_RATE}:stereo")
        graph.link_nodes(source, aligned, stereo, graph.add("abuffersink")).configure()
        pieces, length = [np.zeros((2, 1), np.float32)], 0
        for frame in _filtered(graph, chain([first], frames)):
            pieces.append(frame.to_ndarray())
            if (length := length + frame.samples) > seconds * _SAMPLE_RATE:
                break
    sound = np.concatenate(pieces, axis=1)[:, : 1 + round(seconds * _SAMPLE_RATE)]
    return sound if np.abs(sound).max() > _SILENCE else None


def _audio_packets(stream: Any, sound: np.ndarray) -> list[Any]:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound), "fltp", "stereo")
    frame.sample_rate, frame.time_base, frame.pts = _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE), 0
    return [*stream.encode(frame), *stream.encode(None)]


def inspect_mp4(content: bytes, name: str, limits: Limits) -> Iterator[Piece]:
    """The poster, length and sound of a converted clip, after decoding all of it."""
    _count_packets(content, name, limits)
    with _damage(name), _container(content, name) as container:
        video = _video_stream(container, name)
        codecs = [stream.codec_context.name for stream in container.streams]
        seconds = float(video.duration * video.time_base)
        plain = codecs in (["h264"], ["h264", "aac"]) and video.format.name == "yuv420p"
        if not (plain and content[4:8] == b"ftyp" and max(video.width, video.height) <= MAX_SIDE):
            raise Refusal(f"{name} is not a clip as uvestudy stores it.")
    poster = None
    for _, start, frame in _frames(content, name, limits):
        if poster is None or start <= seconds / 2:
            poster = frame
    assert poster is not None
    yield piece_of(poster.image(), seconds=round(seconds, 3), sound=len(codecs) > 1)


def _frames(source: Source, name: str, limits: Limits) -> Iterator[tuple[int, float, _Raw]]:
    """Each frame with its number and its time from the first. The limits are checked again at every frame."""
    if isinstance(source, bytes) and not demuxer_of(source):
        frames = _animation_frames(source, name)
    else:
        frames = _video_frames(source, name)
    start, pixels = None, 0
    with _damage(name):
        for number, frame in enumerate(frames):
            start = frame.time if start is None else start
            pixels += math.prod(frame.size)
            _check(name, limits, number + 1, frame.size, pixels, frame.time + frame.duration - start)
            yield number, frame.time - start, frame
    if start is None:
        raise unreadable(name)


def _check(name: str, limits: Limits, count: int, size: tuple[int, int], pixels: int, seconds: float = 0) -> None:
    if max(size) > MAX_FRAME_SIDE:
        found = f"has a frame of {size[0]:,} × {size[1]:,}"
    elif seconds > limits.seconds:
        found = f"lasts over {int(limits.seconds)} seconds"
    elif count > limits.frames:
        found = f"has over {limits.frames:,} frames"
    elif pixels > limits.pixels:
        found = f"has too many frames of {size[0]:,} × {size[1]:,}"
    else:
        return
    raise Refusal(f"{name} {found}. {limits.in_words} Shorten or shrink it.")


@contextmanager
def _damage(name: str) -> Iterator[None]:
    """Each decoder has errors of its own for a damaged file."""
    try:
        yield
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise Refusal(f"{name} has a frame past the limit of {MAX_FRAME_SIDE:,} pixels a side. Shrink it.") from None
    except Exception as error:
        raise _damaged(name) from error


def _damaged(name: str) -> Refusal:
    return Refusal(f"{name} is truncated or damaged. Copy or export it again.")


def _animation_frames(content: bytes, name: str) -> Iterator[_Raw]:
    time = 0.0
    with Image.open(io.BytesIO(content), formats=_ANIMATIONS) as animation:
        skip_fallback(animation)
        for number in range(animation.tell(), getattr(animation, "n_frames", 1)):
            animation.seek(number)
            # A GIF's later frames may be larger than its first. Such a frame is refused before it is decoded.
            if max(animation.size) <= MAX_FRAME_SIDE:
                animation.load()
            # As in browsers, a delay of 10 ms or less means that none was set, and counts as 100 ms.
            delay = animation.info.get("duration", 0)
            duration = delay / 1000 if delay > 10 else 0.1
            image, sketch = partial(load_image, animation, name), partial(_animation_sketch, animation)
            yield _Raw(time, duration, animation.size, image, sketch)
            time += duration


def _animation_sketch(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGB").resize(_SKETCH, Image.Resampling.BOX))


@contextmanager
def _container(source: Source, name: str) -> Iterator[Any]:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        if (demuxer := demuxer_of(file.read(1024))) is None:
            raise unreadable(name)
        file.seek(0)
        try:
            container = av.open(file, "r", demuxer, {"protocol_whitelist": "none"})
        except av.FFmpegError:
            raise unreadable(name) from None
        with container:
            yield container


def _video_stream(container: Any, name: str) -> Any:
    """The first that can be decoded and is not a cover picture."""
    for stream in container.streams.video:
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
            return stream
    raise unreadable(name)


def _count_packets(content: bytes, name: str, limits: Limits) -> int:
    with _damage(name), _container(content, name) as container:
        stream = _video_stream(container, name)
        size, count, start, end = (stream.width, stream.height), 0, None, 0.0
        for packet in container.demux():
            time = None if packet.pts is None else float(packet.pts * packet.time_base)
            end = max(end, (time or 0) + float((packet.duration or 0) * (packet.time_base or 0)))
            # A clip that was trimmed without encoding it again keeps the frames cut off, marked to be discarded.
            if packet.stream is stream and packet.size and not packet.is_discard:
                start, count = time if start is None else start, count + 1
                _check(name, limits, count, size, count * math.prod(size), (time or 0) - (start or 0))
        if not count:
            raise unreadable(name)
        # A file that was cut short still declares its whole length. Only these two formats are exact about it.
        if demuxer_of(content) in ("mov", "matroska") and end + 1 < 0.9 * (container.duration or 0) / av.time_base:
            raise _damaged(name)
    return count


def _video_frames(source: Source, name: str) -> Iterator[_Raw]:
    with _container(source, name) as container:
        stream = _video_stream(container, name)
        usual_duration, time = 1 / float(stream.guessed_rate or stream.average_rate or 25), None
        aspect = stream.sample_aspect_ratio or Fraction(1)
        for _, alike in groupby(_decode(container, stream), _geometry):
            first = next(alike)
            scaler = cache(partial(_scaler, first, aspect))
            for frame in _deinterlaced(first, alike) if first.interlaced_frame else chain([first], alike):
                # Some formats leave out times, and those of joined recordings start again.
                in_order = frame.time is not None and (time is None or frame.time > time)
                time = frame.time if in_order else 0.0 if time is None else time + usual_duration
                duration = float(frame.duration * frame.time_base) if frame.duration else usual_duration
                size = frame.width, frame.height
                yield _Raw(time, duration, size, partial(_image, frame, scaler), partial(_video_sketch, frame))


def _video_sketch(frame: Any) -> np.ndarray:
    return _SKETCHER.reformat(frame, *_SKETCH, "rgb24", interpolation="AREA", threads=1).to_ndarray().copy()


def _decode(container: Any, stream: Any) -> Iterator[Any]:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
    decoder.thread_count = 1
    # Theora marks a repeated frame by an empty packet, which a decoder would take for the end.
    for packet in chain((packet for packet in container.demux(stream) if packet.size), [None]):
        for frame in decoder.decode(packet):
            frame.time_base = stream.time_base
            # AVI stores only the times of decoding.
            frame.pts = frame.dts if container.format.name == "avi" else frame.pts
            yield frame


def _geometry(frame: Any) -> tuple[Any, ...]:
    return frame.width, frame.height, frame.format.name


def _graph(like: Any, *filters: tuple[str, str]) -> Any:
    graph = av.filter.Graph()
    size = f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:time_base={like.time_base}"
    source = graph.add("buffer", f"{size}:colorspace={like.colorspace}:range={like.color_range}")
    graph.link_nodes(source, *(graph.add(*named) for named in filters), graph.add("buffersink")).configure()
    return graph


def _filtered(graph: Any, frames: Iterator[Any]) -> Iterator[Any]:
    for frame in chain(frames, [None]):
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.pull()


def _deinterlaced(first: Any, rest: Iterator[Any]) -> Iterator[Any]:
    return _filtered(_graph(first, ("bwdif", "mode=send_frame:deint=interlaced")), chain([first], rest))


def _scaler(like: Any, aspect: Fraction) -> Any:
    """A filter graph to square pixels in sRGB. Transparent frames are left for `load_image` to shrink."""
    has_alpha = like.format.has_palette or any(component.is_alpha for component in like.format.components)
    width, height = fitted((round(like.width * aspect), like.height), MAX_FRAME_SIDE if has_alpha else MAX_SIDE)
    scale = f"{width}:{height}:flags=lanczos+accurate_rnd+full_chroma_int"
    if like.color_trc in _HDR_TRANSFERS or like.color_primaries in _WIDE_PRIMARIES:
        scale += ":out_transfer=iec61966-2-1:out_primaries=bt709:intent=relative_colorimetric"
    return _graph(like, ("scale", scale), ("format", "rgba" if has_alpha else "rgb24"))


def _image(frame: Any, scaler: Callable[[], Any]) -> Image.Image:
    scaler().push(frame)
    image = load_image(Image.fromarray(scaler().pull().to_ndarray()))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    turn = _TURNS.get(tuple(np.sign(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]).tolist()))
    return image if turn is None else image.transpose(turn)
