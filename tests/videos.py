"""Generated videos and PDFs with known contents."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image


def still(seed, size=(96, 64)):
    """A picture of smooth blotches, unlike that of any other seed."""
    blotches = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)


def difference(picture, other):
    """The mean, in levels of 255."""
    return np.abs(np.asarray(picture, float) - np.asarray(other.resize(picture.size), float)).mean()


def seed_of(picture, seeds=range(12)):
    return next((seed for seed in seeds if difference(picture, still(seed)) < 12), None)


def shots(*lengths, rate=10, first=0):
    """(seconds, picture) for each frame of shots that show still(first), still(first + 1)..."""
    pictures = [still(first + at) for at, seconds in enumerate(lengths) for _ in range(round(seconds * rate))]
    return [(at / rate, picture) for at, picture in enumerate(pictures)]


def write_video(path, frames, codec="libx264", *, rate=10, sound=None, prepare=None, options=None, tags=()):
    """`frames` are (seconds, picture or av.VideoFrame), and `sound` is samples at 48 kHz. `prepare` gets the stream."""
    with av.open(str(path), "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=rate, options=options or {})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_count = frames[0][1].width, frames[0][1].height, 1
        encoder.time_base = Fraction(1, rate)
        if prepare:
            prepare(stream)
        if sound is not None:
            track = container.add_stream("libopus" if "vp" in codec else "aac", rate=48000, layout="mono")
            samples = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
            samples.rate, samples.pts = 48000, 0
            container.mux(track.encode(samples) + track.encode(None))
        for seconds, picture in frames:
            frame = av.VideoFrame.from_image(picture) if isinstance(picture, Image.Image) else picture
            frame.pts, frame.time_base = round(seconds * rate), Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_pdf(path, pages, **tags):
    """Each page is its words, and a picture, a list of numbers to plot, or None."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with rc_context({"pdf.fonttype": 42}), PdfPages(path, metadata=tags) as pdf:
        for words, figure in pages:
            page = Figure(figsize=(6, 8))
            page.text(0.1, 0.9, words, va="top")
            if isinstance(figure, Image.Image):
                axes = page.add_axes((0.3, 0.1, 0.5, 0.25))
                axes.imshow(figure, interpolation="none")
                axes.axis("off")
            elif figure:
                page.add_axes((0.3, 0.1, 0.5, 0.25)).plot(figure)
            pdf.savefig(page)
    return path
