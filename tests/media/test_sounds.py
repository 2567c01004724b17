import hashlib
import io
import random
import struct
import tracemalloc
import wave
from pathlib import Path

import numpy as np
import pytest

import esmm
from esmm.descriptors.timbre import Timbre
from esmm.media import sounds, streams
from esmm.media.sounds import RATE, as_wav, read_blocks, read_sound
from esmm.media.spectra import spectrogram
from tests.data import manifest, needs_data
from tests.sounds import noise, tone, write_sound

CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "m4a": "aac", "aac": "aac"}
CODECS |= {"opus": "libopus", "webm": "libopus", "aiff": "pcm_s16be"}


def pitch(samples, rate=RATE):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


@needs_data
def test_every_sample_file_reads_as_expected():
    rows = [row for row in manifest("formats") if "audio" in row]
    assert len(rows) > 30
    for row in rows:
        blocks, rates = zip(*read_blocks(Path(row["audio"])), strict=True)
        samples, expected = np.hstack(blocks), row.get("expected", {})
        found = {"rate": rates[0], "channels": len(samples), "frames": samples.shape[1]}
        found["seconds"] = pytest.approx(samples.shape[1] / rates[0], abs=0.02)
        if bits := expected.get("bits"):
            integers = (samples.T * 2 ** (bits - 1)).astype("<i2" if bits > 8 else "i1")
            found |= {"bits": bits, "pcm_md5": hashlib.md5(integers.tobytes()).hexdigest()}
        assert {key: found[key] for key in expected} == expected, row["id"]
        part = next(read_sound(Path(row["audio"])))
        assert np.isfinite(Timbre().describe(part.content)).all()


@pytest.mark.parametrize("ending", CODECS)
def test_a_format_is_known_by_its_content(tmp_path, ending):
    path = write_sound(tmp_path / f"a.{ending}", tone(440, rate=48000), 48000, CODECS[ending])
    [part] = read_sound(path.rename(tmp_path / "con:cat é%d.wav"))
    assert pitch(part.content) == pytest.approx(440, abs=2)
    assert len(part.content) == pytest.approx(RATE, rel=0.05)
    assert part.start is None


def test_a_long_recording_comes_in_windows_that_begin_after_silence(tmp_path):
    samples = np.concatenate([silence(31), tone(300, 2), silence(45.5), tone(900, 6.5)])
    parts = list(read_sound(write_sound(tmp_path / "a.wav", samples)))
    found = [(part.start, round(pitch(part.content))) for part in parts]
    assert found == [(31, 300), (32, 300), (78.5, 900), (79.5, 900), (80.5, 900), (81.5, 900)]
    assert parts[0].facts == {"seconds": 85, "sample_rate": RATE}


@pytest.mark.parametrize("lead", [18, 25, 60])
def test_the_last_window_too_begins_where_its_sound_does(tmp_path, lead):
    [part] = read_sound(write_sound(tmp_path / "a.wav", np.concatenate([silence(lead), tone(300, 3)])))
    assert part.start == lead


def test_a_recording_of_middle_length_comes_whole_and_in_windows(tmp_path):
    whole, *windows = read_sound(write_sound(tmp_path / "a.wav", noise(9)))
    assert (whole.start, len(whole.content)) == (None, 9 * RATE)
    assert [part.start for part in windows] == [0, 1, 2, 3, 4, 5]


def test_windows_move_apart_to_stay_within_their_number(tmp_path, monkeypatch):
    monkeypatch.setattr(sounds, "MAX_WINDOWS", 5)
    parts = list(read_sound(write_sound(tmp_path / "a.wav", noise(30))))
    assert [(part.start, len(part.content) / RATE) for part in parts] == [(at, 6) for at in range(0, 30, 6)]


def wav(layout, data, order="<"):
    """`layout` is the format tag, channels, rate, bytes a second, bytes a frame and bits."""
    chunks = struct.pack(f"{order}8sIHHIIHH4sI", b"WAVEfmt ", 16, *layout, b"data", len(data)) + data
    return (b"RIFF" if order == "<" else b"RIFX") + struct.pack(f"{order}I", len(chunks)) + chunks


@pytest.mark.parametrize("width", [2, 3, 4])
def test_a_big_endian_wav(tmp_path, width):
    data = (tone(440) * 2**31).astype(">i4").view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
    (tmp_path / "a.wav").write_bytes(wav((1, 1, RATE, RATE * width, width, 8 * width), data, ">"))
    [part] = read_sound(tmp_path / "a.wav")
    np.testing.assert_allclose(part.content, tone(440), atol=1e-4)


def test_ogg_inside_a_wav(tmp_path):
    ogg = write_sound(tmp_path / "a.ogg", tone(440, rate=48000), 48000, "libopus").read_bytes()
    (tmp_path / "a.wav").write_bytes(wav((0x674F, 1, 48000, 12000, 1, 16), ogg))
    [part] = read_sound(tmp_path / "a.wav")
    assert pitch(part.content) == pytest.approx(440, abs=2)


def test_a_chain_of_oggs_may_change_its_channels(tmp_path):
    first = write_sound(tmp_path / "a.ogg", tone(300, 2, 48000), 48000, "libopus").read_bytes()
    second = write_sound(tmp_path / "b.ogg", [tone(900, 3, 48000)] * 2, 48000, "libopus").read_bytes()
    (tmp_path / "chain, of two.ogg").write_bytes(first + second)
    [part] = read_sound(tmp_path / "chain, of two.ogg")
    assert [pitch(part.content[:RATE]), pitch(part.content[-RATE:]), part.facts["seconds"]] == [300, 900, 5]
    with wave.open(io.BytesIO(as_wav(tmp_path / "chain, of two.ogg", 3, 1))) as file:
        assert pitch(np.frombuffer(file.readframes(10**6), np.int16), 44100) == 900


def test_silence_however_long_is_one_part(tmp_path):
    [part] = read_sound(write_sound(tmp_path / "a.wav", silence(50)))
    assert part.start is None


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(tmp_path):
    second = (noise(1, 8000) * 32767).astype("<i2").tobytes()
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        for _ in range(3 * 3600):
            file.writeframesraw(second)
    tracemalloc.start()
    starts = [part.start for part in read_sound(tmp_path / "a.wav")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert starts == pytest.approx(np.arange(4500) * 2.4, abs=0.1)
    assert peak < 20e6


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    [part] = read_sound(write_sound(tmp_path / "a.wav", [tone(440), -tone(440)]))
    np.testing.assert_allclose(part.content, tone(440))


@pytest.mark.parametrize(("ending", "codec"), [("wav", "pcm_s16le"), ("m4a", "aac")])
def test_eight_channels_are_mixed(tmp_path, ending, codec):
    [part] = read_sound(write_sound(tmp_path / f"a.{ending}", [silence(1)] * 7 + [tone(440)], codec=codec))
    assert pitch(part.content) == pytest.approx(440, abs=2)


def test_the_rate_may_change_in_mid_file(tmp_path):
    first = write_sound(tmp_path / "a.aac", tone(300, 2, 16000), 16000, "aac").read_bytes()
    second = write_sound(tmp_path / "b.aac", [tone(900, 2, 44100)] * 2, 44100, "aac").read_bytes()
    (tmp_path / "joined.aac").write_bytes(first + second)
    [part] = read_sound(tmp_path / "joined.aac")
    assert [pitch(part.content[:RATE]), pitch(part.content[-RATE:])] == [300, 900]


@pytest.mark.parametrize("ending", ["wav", "flac", "mp3", "m4a", "opus"])
def test_tags_become_the_title(tmp_path, ending):
    tags = {"title": "Café door", "genre": "Foley", "artist": "Somebody"}
    path = write_sound(tmp_path / f"a.{ending}", tone(440, rate=48000), 48000, CODECS[ending], **tags)
    assert next(read_sound(path)).title == "Café door Foley"


def test_a_tag_in_an_old_encoding(tmp_path):
    path = write_sound(tmp_path / "a.wav", tone(440), title="door cafX")
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert next(read_sound(path)).title == "door café"


def test_nan_and_infinity_become_silence(tmp_path):
    samples = tone(440)
    samples[[5, 6, 7]] = np.nan, np.inf, 1e38
    [part] = read_sound(write_sound(tmp_path / "a.wav", samples))
    assert np.abs(part.content).max() <= 0.5


def test_bad_files_say_why(tmp_path, monkeypatch):
    good = write_sound(tmp_path / "good.wav", tone(440, 2), codec="pcm_s16le").read_bytes()
    cases = {
        b"<html>Not found</html>": "not a sound file",
        b"ffconcat version 1.0\nfile good.wav\n": "not a sound file",
        good[: good.index(b"data") + 8]: "no sound can be decoded",
        good[:24] + (5).to_bytes(4, "little") + good[28:]: "5 Hz is below the limit",
    }
    for content, reason in cases.items():
        (tmp_path / "bad.wav").write_bytes(content)
        with pytest.raises(esmm.InputError, match=rf"bad\.wav: .*{reason}"):
            list(read_sound(tmp_path / "bad.wav"))
    monkeypatch.setattr(streams, "MAX_HOURS", 1 / 3600)
    with pytest.raises(esmm.InputError, match="longer than the limit"):
        next(read_blocks(tmp_path / "good.wav"))


@pytest.mark.parametrize("ending", CODECS)
def test_a_damaged_file_gives_a_finite_vector_or_a_reason(tmp_path, ending):
    good = write_sound(tmp_path / f"a.{ending}", noise(0.3, 48000), 48000, CODECS[ending]).read_bytes()
    chance = random.Random(0)
    for _ in range(25):
        content = bytearray(good[: chance.choice([len(good), chance.randrange(1, len(good))])])
        for _ in range(chance.randrange(6)):
            content[chance.randrange(min(len(content), chance.choice([100, 10**6])))] = chance.randrange(256)
        (tmp_path / "bad").write_bytes(content)
        try:
            assert all(
                np.isfinite(Timbre().describe(part.content)).all() for part in read_sound(tmp_path / "bad")
            )
        except esmm.InputError as error:
            assert error.source == str(tmp_path / "bad")


@pytest.mark.parametrize("ending", CODECS)
def test_a_stretch_is_served_as_wav(tmp_path, ending):
    samples = np.concatenate([tone(300, 3, 16000), tone(600, 1, 16000), tone(900, 1, 16000)])
    path = write_sound(tmp_path / f"a.{ending}", samples, 16000, CODECS[ending])
    with wave.open(io.BytesIO(as_wav(path, 3, 1))) as file:
        served = np.frombuffer(file.readframes(10**6), np.int16)
    assert len(served) == 44100
    assert [pitch(served[4410:8820], 44100), pitch(served[-4410:], 44100)] == [600, 600]
    with pytest.raises(esmm.InputError, match="ends before 60 s"):
        as_wav(path, 60)


def test_a_spectrogram_shows_pitch_upwards_and_time_to_the_right():
    picture = spectrogram(np.concatenate([tone(300), tone(5000)]), 128)
    assert (picture.mode, picture.size) == ("RGB", (128, 96))
    brightest = np.asarray(picture).sum(axis=2).argmax(axis=0)
    assert brightest[20] > 70 > 30 > brightest[100]
