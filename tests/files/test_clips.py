import io
import struct
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from tests.files.made import plain, video_bytes
from uvestudy.engines import clips as judging
from uvestudy.errors import Refusal
from uvestudy.files import clips
from uvestudy.files.clips import open_clip
from uvestudy.files.images import load_image
from uvestudy.pcot.assessment import Assessment, Part

CASES = Path(__file__).parent / "cases" / "clips"
REDS = [plain((red, 0, 0)) for red in range(0, 240, 40)]


def animation(kind, pictures=REDS, **options):
    frames, file = list(map(Image.fromarray, pictures)), io.BytesIO()
    frames[0].save(file, kind, save_all=True, append_images=frames[1:], **{"duration": 100} | options)
    return file.getvalue()


def case(name):
    return [np.asarray(frame.image, dtype=float) for frame in open_clip(CASES / name, name).frames()]


@pytest.fixture(scope="module")
def face():
    return case("clip_plain.mp4")[0]


@pytest.mark.parametrize("kind", ["mov libx264", "avi mpeg4", "webm libvpx", "mpegts libx264", "GIF", "PNG", "WEBP"])
def test_every_kind_of_clip_gives_the_same_frames_whatever_its_name(kind):
    container, _, codec = kind.partition(" ")
    clip = open_clip(video_bytes(REDS, None, container, codec) if codec else animation(kind), "upload")
    frames = list(clip.frames(2))
    assert (clip.count, [frame.number for frame in frames], frames[0].image.size) == (6, [0, 2, 4], (32, 48))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.2, 0.4])
    assert [frame.image.getpixel((9, 9))[0] for frame in frames] == pytest.approx([0, 80, 160], abs=8)


@pytest.mark.parametrize("kind", ["avi mpeg4", "mov libx264"])
def test_a_clip_whose_tags_are_not_utf8_opens(kind):
    tags = {"title": "Cafe", "handler_name": "Cafe"}
    content = video_bytes(REDS, None, *kind.split(), prepare=lambda video: video.metadata.update(tags))
    assert b"Cafe" in content
    assert len(list(open_clip(content.replace(b"Cafe", "Café".encode("latin-1")), "upload").frames())) == 6


def test_an_interlaced_clip_shows_nothing_of_the_clip_before_it():
    case("clip_earlier.mp4")
    frames = case("clip_interlaced_blue.mp4")
    assert len(frames) == 3
    assert np.abs(np.array(frames) - (0, 0, 255)).max() < 6


@pytest.mark.parametrize("name", ["clip_anamorphic.mp4", "clip_hlg.mov", "clip.wmv"])
def test_squeezed_pixels_hdr_and_wmv_give_the_plain_clips_picture(face, name):
    frame = case(name)[0]
    assert frame.shape == face.shape
    assert np.abs(frame - face).mean() < 4


def test_the_frames_that_a_trim_cut_off_are_not_counted():
    assert open_clip(CASES / "clip_trimmed.mp4", "trimmed").count == 12


def test_transparency_is_white():
    assert case("clip_alpha.webm")[0][0, 0].tolist() == [255, 255, 255]
    content = video_bytes([plain((0, 0, 0, 0))] * 2, None, "mov", "prores_ks", "yuva444p10le")
    assert next(open_clip(content, "render.mov").frames()).image.getpixel((5, 5)) == (255, 255, 255)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_a_phones_clip_is_turned_upright(degrees, mirrored):
    stored = plain((0, 0, 0))
    stored[:16, :16] = 255
    content = video_bytes([stored] * 2, prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored))
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(np.asarray(next(open_clip(content, "phone").frames()).image, dtype=int) - shown).mean() < 4


def test_an_animated_pngs_fallback_picture_is_no_frame():
    fallback, clear, blue = plain((0, 255, 0, 255)), plain((0, 0, 0, 0)), plain((0, 0, 255, 255))
    content = animation("PNG", [fallback, clear, blue], default_image=True, blend=1)
    clip = open_clip(content, "face.png")
    assert [frame.image.getpixel((5, 5)) for frame in clip.frames()] == [(255, 255, 255), (0, 0, 255)]
    assert (clip.count, load_image(content).getpixel((5, 5))) == (2, (255, 255, 255))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "AVIF", "HEIF"])
def test_a_still_is_no_clip(kind):
    Image.new("RGB", (16, 16)).save(file := io.BytesIO(), kind)
    assert open_clip(file.getvalue(), "face") is None


def test_pages_of_a_document_are_no_clip():
    assert open_clip(animation("TIFF"), "pages.tif") is None


def judged(content):
    """By an engine that likes a frame less the brighter its corner is."""

    def assess(image):
        return Assessment("scripted", affinity=Part("", 5 - image.getpixel((0, 0))[0] / 64))

    return judging.assess_frames(
        SimpleNamespace(assess_many=lambda images: map(assess, images)), open_clip(content, "c")
    )


def test_the_frame_that_stays_and_the_frame_that_flashes_are_judged():
    pictures = [plain((100 + number % 2, 100, 100)) for number in range(101)]
    pictures[77][:12, :12] = 255
    durations = [3000 if number == 51 else 20 for number in range(101)]
    numbers = [result.frame for result in judged(animation("PNG", pictures, duration=durations))]
    assert {0, 51, 77} <= set(numbers)
    assert numbers == sorted(set(numbers))
    assert len(numbers) == 24


def test_only_the_worst_frame_keeps_its_pixels():
    results = []
    for result in judged(animation("PNG", [REDS[1], REDS[5], REDS[0]])):
        judging.add_result(results, result)
    assert [result.image.width for result in results] == [0, 32, 0]
    assert judging.worst_frame(results).frame == 1


def test_clips_that_are_judged_together_share_one_batchs_memory():
    def assess_many(images):
        sizes.append(len(images))
        return [Assessment("scripted")] * len(images)

    def judge():
        return judging.assess_frames(SimpleNamespace(assess_many=assess_many), clip)

    clip, sizes = open_clip(animation("PNG", REDS * 2), "c"), []
    list(zip(judge(), judge(), strict=True))
    assert max(sizes) == 4
    list(judge())
    assert sizes[-3:] == [1, 8, 3]


def test_a_clip_past_a_limit_is_refused_before_it_is_decoded():
    with pytest.raises(Refusal, match="4,096 pixels a side"):
        open_clip(animation("GIF", [plain((red, 0, 0), (4097, 1)) for red in (0, 99)]), "wide.gif")
    past = {"over 5 frames": {"frames": 5}, "too many frames of 32 × 48": {"pixels": 5000}}
    for content in (animation("GIF"), video_bytes(REDS)):
        for words, limit in past.items():
            with pytest.raises(Refusal, match=words):
                open_clip(content, "long", replace(clips.TO_ASSESS, **limit))
    with pytest.raises(Refusal, match="lasts over 120 seconds"):
        open_clip(video_bytes(REDS[:3], [0, 60, 130]), "long", clips.TO_SHOW)


def test_a_later_frame_past_the_limit_is_refused():
    small, wide = (video_bytes([plain((9, 9, 9), size)] * 12, kind="mpegts") for size in ((32, 48), (4200, 48)))
    gif = animation("GIF", REDS[:2])
    second = gif.rindex(b",\0\0\0\0\x20\0\x30\0")
    for content in (small * 8 + wide, gif[: second + 1] + struct.pack("<H", 5000) + gif[second + 3 :]):
        with pytest.raises(Refusal, match="4,096 pixels a side"):
            list(open_clip(content, "growing").frames(1000))


def test_a_damaged_clip_is_refused_and_not_taken_for_a_still_or_a_shorter_clip():
    noise = list(np.random.default_rng(0).integers(0, 255, (60, 48, 32, 3), np.uint8))
    webm = video_bytes(noise, None, "webm", "libvpx")
    cut = {"cut.mp4": video_bytes(REDS)[:200], "cut.gif": animation("GIF")[:-20], "cut.webm": webm[: len(webm) // 2]}
    for name, content in cut.items():
        with pytest.raises(Refusal, match=name):
            list(open_clip(content, name).frames())


def test_a_playlist_is_not_followed_to_another_file(tmp_path):
    (tmp_path / "other.mp4").write_bytes(video_bytes(REDS))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(Refusal, match=r"no frame could be read.*WebM"):
        open_clip(tmp_path / "list.mp4", "list.mp4")


def test_the_decoder_ends_when_nobody_wants_more_frames():
    clip = open_clip(video_bytes([plain((9, 9, 9), (320, 320))] * 5), "clip")
    before, frames = set(psutil.Process().children()), clip.frames()
    next(frames)
    (decoder,) = set(psutil.Process().children()) - before
    del frames
    assert not decoder.is_running()


def test_a_stimulus_keeps_its_times_and_colours_and_always_converts_to_the_same_bytes():
    pictures = [plain(colour, (33, 47)) for colour in ((200, 30, 30), (30, 200, 30), (30, 30, 200))]
    clip = open_clip(animation("GIF", pictures, duration=[70, 1500, 430]), "blink.gif", clips.TO_SHOW)
    mp4 = clip.as_mp4()
    assert (mp4.seconds, mp4.sound, mp4.poster.size) == (2.0, False, (32, 46))
    assert mp4.poster.getpixel((9, 9)) == pytest.approx((30, 200, 30), abs=3)
    assert [frame.seconds for frame in open_clip(mp4.content, "stored").frames()] == pytest.approx([0, 0.07, 1.57])
    assert mp4.content.index(b"moov") < mp4.content.index(b"mdat")
    assert clip.as_mp4().content == mp4.content


def test_sound_stays_in_step_and_a_silent_track_counts_as_none():
    def converted(loudness):
        content = video_bytes(REDS * 3, None, "webm", "libvpx", tone=(1, 0.5, loudness))
        return open_clip(content, "voice.webm", clips.TO_SHOW).as_mp4()

    mp4 = converted(0.5)
    with av.open(io.BytesIO(mp4.content)) as container:
        loud = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.1]
    assert (mp4.sound, mp4.seconds) == (True, 1.8)
    assert (loud[0], loud[-1]) == pytest.approx((1, 1.5), abs=0.04)
    assert not converted(0).sound


def test_only_the_stored_form_passes_unconverted():
    with pytest.raises(Refusal, match="not a clip as uvestudy stores it"):
        clips.checked_mp4(video_bytes(REDS, codec="mpeg4"), "other.mp4")
