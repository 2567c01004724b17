import random
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image, ImageEnhance

import esmm
from esmm.descriptors.toolkit import Toolkit
from esmm.media import streams
from esmm.media.videos import read_frame, read_frames, read_video
from tests.sounds import tone, write_sound
from tests.videos import difference, seed_of, shots, still, write_video

BLACK = Image.new("RGB", (96, 64))
SRT = "1\n00:00:01,000 --> 00:00:02,000\n<i>Café</i> open\n\n2\n00:00:02,000 --> 00:00:03,000\nall\nnight\n\n"
SRT += "3\n00:00:07,500 --> 00:00:08,000\n{\\an8}Goodbye\n"
CUES = [(1, "Café open all night"), (7.5, "Goodbye")]


def parts_of(path, modality="image"):
    return [part for part in read_video(path, 256) if part.modality == modality]


@pytest.mark.parametrize(
    ("ending", "codec", "options"),
    [
        ("mp4", "libx264", {}),
        ("mov", "libx264", {"x264-params": "keyint=12:scenecut=0:open-gop=1"}),
        ("mkv", "libx265", {"x265-params": "keyint=25:scenecut=0:log-level=none:pools=none"}),
        ("webm", "libvpx-vp9", {"deadline": "realtime"}),
        ("avi", "mpeg4", {"bf": "2"}),
        ("avi", "libx264", {}),
        ("m2ts", "libx264", {}),
        ("mpg", "mpeg2video", {}),
    ],
)
def test_each_shot_gives_one_frame_from_within_it(tmp_path, ending, codec, options):
    lengths = [7, 1.2, 9, 2, 3]
    path = write_video(tmp_path / f"a.{ending}", shots(*lengths, rate=25), codec, rate=25, options=options)
    parts = parts_of(path)
    assert [seed_of(part.content) for part in parts] == [0, 1, 2, 3, 4]
    assert [np.searchsorted(np.cumsum(lengths), part.start, "right") for part in parts] == [0, 1, 2, 3, 4]
    assert [seed_of(read_frame(path, part.start, 96)) for part in parts] == [0, 1, 2, 3, 4]
    assert parts[0].facts == {
        "width": 96,
        "height": 64,
        "seconds": pytest.approx(22.2, abs=1.1 if ending == "mpg" else 0.2),
    }
    assert seed_of(read_frame(path, 99, 96)) == 4


def test_a_long_pan_has_a_frame_near_any_moment(tmp_path):
    wide = Image.fromarray(np.hstack([still(seed) for seed in range(6)]))
    frames = [(at / 10, wide.crop((at, 0, at + 96, 64))) for at in range(480)]
    starts = np.array([part.start for part in parts_of(write_video(tmp_path / "a.mp4", frames))])
    assert len(starts) <= 16
    assert max(np.abs(starts - seconds).min() for seconds, _ in frames) <= 3.5


@pytest.mark.parametrize("seconds", [6, 40])
def test_no_black_or_faded_frame_is_chosen(tmp_path, seconds):
    def frame(share):
        light = np.interp(share, [0.2, 0.5, 0.6, 0.9], [0, 1, 1, 0])
        moved = still(1, (120, 64)).crop((int(share * 24), 0, int(share * 24) + 96, 64))
        return ImageEnhance.Brightness(moved).enhance(light)

    frames = [(at / 10, frame(at / 10 / seconds)) for at in range(10 * seconds)]
    parts = parts_of(write_video(tmp_path / "a.mp4", frames))
    assert parts
    assert min(np.mean(part.content) for part in parts) > 0.7 * np.mean(still(1))


def test_plain_colours_are_not_blank(tmp_path):
    colours = ["black", "red", "white", "blue"]
    frames = [(at / 10, Image.new("RGB", (96, 64), colours[at // 20])) for at in range(80)]
    parts = parts_of(write_video(tmp_path / "a.mp4", frames))
    assert [np.argmax(part.content.getpixel((0, 0))) for part in parts] == [0, 2]


def test_a_variable_frame_rate(tmp_path):
    times = [0, 0.1, 0.2, 12, 12.4, 30, 31]
    frames = list(zip(times, map(still, [0, 0, 0, 1, 2, 3, 3]), strict=True))
    path = write_video(tmp_path / "a.mkv", frames)
    found = {seed_of(part.content): part.start for part in parts_of(path)}
    assert [found[0] // 1, found[2], found[3] // 2] == [0, 12.4, 15]
    assert seed_of(read_frame(path, 25, 96)) == 2
    assert [seconds for seconds, _ in read_frames(path, 32)] == pytest.approx(times)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_is_upright(tmp_path, degrees):
    stored = still(1).rotate(-degrees, expand=True)
    path = write_video(
        tmp_path / "a.mp4",
        [(0, stored), (0.1, stored)],
        prepare=lambda stream: stream.set_display_rotation(degrees),
    )
    [part] = parts_of(path)
    assert (seed_of(part.content), part.content.size, part.facts["width"]) == (1, (96, 64), 96)


def test_pixels_that_are_not_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = 2

    [part] = parts_of(write_video(tmp_path / "a.mp4", [(0, still(1, (48, 64)))], prepare=widen))
    assert part.content.size == (96, 64)


@pytest.mark.parametrize("curve", [16, 18], ids=["PQ", "HLG"])
def test_hdr_looks_as_its_plain_version_does(tmp_path, curve):
    plain = ImageEnhance.Brightness(still(1)).enhance(0.9)
    light = ((np.asarray(plain) / 255 + 0.055) / 1.055) ** 2.4
    nits = (
        203
        * light
        @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    )
    if curve == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * ((nits / 1000) @ [0.2627, 0.678, 0.0593])[..., None] ** (-1 / 6)
        high = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
    frame = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv444p10le", dst_colorspace="BT2020", dst_color_range="MPEG")

    def tag(stream):
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.color_trc, encoder.color_primaries = "yuv444p10le", curve, 9
        encoder.colorspace, encoder.color_range = 9, 1

    [part] = parts_of(write_video(tmp_path / "a.mkv", [(0, frame)], "ffv1", prepare=tag))
    assert difference(part.content, plain) < 3


def test_the_sound_track_comes_in_windows_and_the_tags_as_facts(tmp_path):
    sound = np.concatenate([np.zeros(5 * 48000, np.float32), tone(440, 5, 48000)])
    tags = {"title": "Harbour", "creation_time": "2021-05-03T14:02:11Z", "location": "+48.8577-002.2950/"}
    path = write_video(tmp_path / "a.mp4", shots(10), sound=sound, tags=tags)
    frame, *windows = read_video(path, 256)
    assert [(part.modality, round(part.start)) for part in windows] == [("audio", 5), ("audio", 6)]
    assert (frame.title, frame.facts["taken"], frame.facts["longitude"]) == (
        "Harbour",
        "2021-05-03T14:02:11",
        -2.295,
    )
    assert {item.listed_as for item in Toolkit().describe(esmm.Item("video", str(path)))} == {"video"}


def test_a_webm_of_sound_alone_is_a_recording(tmp_path):
    path = write_sound(tmp_path / "a.webm", tone(440, rate=48000), 48000, "libopus")
    [item] = Toolkit().describe(esmm.Item("video", str(path)))
    assert (item.listed_as, item.start) == ("audio", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_subtitle_file(tmp_path, encoding):
    (tmp_path / "a.srt").write_text(SRT, encoding, newline="\r\n")
    assert [(part.start, part.content) for part in parts_of(tmp_path / "a.srt", "text")] == CUES


def test_webvtt(tmp_path):
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:03.000 --> 00:04.000 line:0\n<v Ann>Fish &amp; chips\n")
    assert [(part.start, part.content) for part in parts_of(tmp_path / "a.vtt", "text")] == [
        (3, "Fish & chips")
    ]


def test_embedded_subtitles(tmp_path):
    (tmp_path / "a.srt").write_text(SRT, "utf-8")
    sources = [av.open(write_video(tmp_path / "a.mp4", shots(8))), av.open(tmp_path / "a.srt")]
    with av.open(tmp_path / "a.mkv", "w") as both:
        tracks = [both.add_stream_from_template(source.streams[0]) for source in sources]
        for source, track in zip(sources, tracks, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = track
                both.mux(packet)
            source.close()
    assert [(part.start, part.content) for part in parts_of(tmp_path / "a.mkv", "text")] == CUES


@pytest.mark.parametrize("ending", ["gif", "png", "webp"])
@pytest.mark.parametrize("given_as", ["image", "video"])
def test_an_animated_picture_is_a_video(tmp_path, ending, given_as):
    path = tmp_path / f"a.{ending}"
    BLACK.save(path, save_all=True, append_images=[still(1), still(2)], duration=[500, 2000, 300])
    items = Toolkit().describe(esmm.Item(given_as, str(path)))
    assert [(item.modality, item.listed_as, item.start) for item in items] == [
        ("image", "video", 0.5),
        ("image", "video", 2.5),
    ]
    assert [seed_of(read_frame(path, start, 96)) for start in (0, 0.5, 2.4, 2.5)] == [None, 1, 1, 2]
    still(1).save(path)
    assert [item.listed_as for item in Toolkit().describe(esmm.Item(given_as, str(path)))] == ["image"]


def test_bad_files_say_why(tmp_path, monkeypatch):
    good = write_video(tmp_path / "good.mp4", shots(2))
    cases = {
        b"<html>Not found</html>": "not a video file",
        b"ffconcat version 1.0\nfile good.mp4\n": "not a video file",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\ngood.mp4\n#EXT-X-ENDLIST\n": "not a video file",
        good.read_bytes()[:500]: "header is damaged",
        write_video(tmp_path / "black.mp4", [(0, BLACK)]).read_bytes(): "all its frames are blank",
    }
    for content, reason in cases.items():
        (tmp_path / "bad.mp4").write_bytes(content)
        with pytest.raises(esmm.InputError, match=rf"bad\.mp4: .*{reason}"):
            parts_of(tmp_path / "bad.mp4")
    monkeypatch.setattr(streams, "MAX_HOURS", 1 / 3600)
    with pytest.raises(esmm.InputError, match="longer than the limit"):
        parts_of(good)


@pytest.mark.parametrize("ending", ["mp4", "mkv", "avi"])
def test_a_damaged_file_gives_parts_or_a_reason(tmp_path, ending):
    good = write_video(tmp_path / f"a.{ending}", shots(1, 1), sound=tone(440, 0.3, 48000)).read_bytes()
    chance = random.Random(0)
    for _ in range(25):
        content = bytearray(good[: chance.choice([len(good), chance.randrange(1, len(good))])])
        for _ in range(chance.randrange(20)):
            content[chance.randrange(len(content))] = chance.randrange(256)
        (tmp_path / "bad").write_bytes(content)
        try:
            assert all(part.start is None or part.start >= 0 for part in read_video(tmp_path / "bad", 64))
        except esmm.InputError as error:
            assert error.source == str(tmp_path / "bad")


@pytest.mark.slow
def test_memory_does_not_grow_with_the_video(tmp_path):
    script = """import pathlib, sys, psutil
from esmm.media.videos import read_video
print(max(psutil.Process().memory_info().rss for _ in read_video(pathlib.Path(sys.argv[1]), 768)))"""
    pictures, peaks = [still(seed, (320, 240)) for seed in range(9)], []
    for seconds in (60, 1800):
        frames = [(at, pictures[at // 3 % 9]) for at in range(seconds)]
        path = write_video(tmp_path / "a.mp4", frames, rate=1, options={"preset": "ultrafast"})
        peaks.append(int(subprocess.check_output([sys.executable, "-c", script, path])))
    assert peaks[1] < peaks[0] + 20e6
