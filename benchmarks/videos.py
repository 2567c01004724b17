"""How well and how fast videos are found: python -m benchmarks.videos {clips,moments,excerpts,speed}

It needs a cluster and the ffmpeg program. What it makes and describes is kept in the --work folder.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

import esmm
from benchmarks.data import DATA
from esmm.describing import describe
from esmm.descriptors.toolkit import Toolkit
from esmm.media.sounds import RATE, as_wav, read_mono
from esmm.media.videos import read_frame, read_frames

CLIP_SECONDS, FRAME_RATE, SIZE = 6, 10, (320, 180)
QUERIES = 100
NEAR_SECONDS = 3


def manifest(name):
    with (DATA / name / "manifest.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def ffmpeg(*arguments, data=None):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def described(documents, options):
    entries = describe(
        documents, Toolkit(options.preset), jobs=options.jobs, journal=options.work / "journal"
    )
    return [entry for entry in entries if isinstance(entry, esmm.Document)]


@contextmanager
def indexed(documents, options):
    collection = esmm.Collection(f"benchmark-videos-{options.task}")
    try:
        collection.add(documents, preset=options.preset)
        yield collection
    finally:
        collection.drop()


def average_precision(relevant, total):
    return (np.cumsum(relevant) / np.arange(1, len(relevant) + 1)) @ relevant / total


def clips(options):
    """Ids are numbers, since the files' names hold their class."""
    rows = manifest("clips")
    labels = [row["label"] for row in rows]
    documents = [esmm.Document(at, video=DATA / "clips" / row["video"]) for at, row in enumerate(rows)]
    documents = described(documents, options)
    frames = sum(item.modality == "image" for document in documents for item in document.items)
    print(f"{len(documents)} clips, {frames / len(documents):.1f} frames each")
    with indexed(documents, options) as collection:
        if options.preset == "neural":
            scores = []
            for label in sorted(set(labels)):
                hits = collection.search(text=label, k=len(rows))
                relevant = np.array([labels[int(hit.id)] == label for hit in hits])
                scores.append(average_precision(relevant, labels.count(label)))
            print(f"a class's name finds its clips, mAP: {np.mean(scores):.3f}")
        for name, weights in {"with sound": {}, "without": {"audio": 0}}.items():
            nearest = [collection.search(like=each.id, k=1, weights=weights)[0].id for each in documents]
            right = [labels[int(a.id)] == labels[int(b)] for a, b in zip(documents, nearest, strict=True)]
            print(f"a clip's nearest is of its class, {name}: {np.mean(right):.3f}")


def samples_of(path, seconds):
    """Cut or filled to that length."""
    samples = np.zeros(seconds * RATE, np.float32)
    with suppress(esmm.InputError):
        found = np.concatenate(list(read_mono(path, RATE)))[: len(samples)]
        samples[: len(found)] = found
    return samples


def is_audible(path):
    """In both halves. Some clips have no sound, or sound that ends early."""
    return samples_of(path, CLIP_SECONDS).reshape(2, -1).std(axis=1).min() > 1e-3


def join(paths, out):
    """The clips one after another at one size, encoded anew."""
    pixels = bytearray()
    for path in paths:
        frames = [picture.resize(SIZE).tobytes() for _, picture in read_frames(path, 1000)]
        pixels += b"".join(frames[min(at, len(frames) - 1)] for at in range(CLIP_SECONDS * FRAME_RATE))
    np.concatenate([samples_of(path, CLIP_SECONDS) for path in paths]).tofile(
        sound := out.with_suffix(".f32")
    )
    pictures = [
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        "{}x{}".format(*SIZE),
        "-r",
        FRAME_RATE,
        "-i",
        "-",
    ]
    encoding = ["-preset", "veryfast", "-crf", 26, "-pix_fmt", "yuv420p", "-b:a", "64k"]
    ffmpeg(*pictures, "-f", "f32le", "-ar", RATE, "-i", sound, *encoding, out, data=pixels)
    sound.unlink()


def share_found(collection, queries, answers, options):
    """How often the first hit is the right document, and how often its first item is near the right moment too."""
    found = []
    for query in described(queries, options):
        [hit] = collection.search(query, k=1)
        id, seconds = answers[int(query.id)]
        found.append(
            [hit.id == id, hit.id == id and abs((hit.items[0].start or 0) - seconds) <= NEAR_SECONDS]
        )
    return "the source {:.2f}, and the moment {:.2f}".format(*np.mean(found, axis=0))


def moments(options):
    """Queries are cut from the clips as they were before the joining."""
    chance = np.random.default_rng(0)
    paths = chance.permutation([DATA / "clips" / row["video"] for row in manifest("clips")]).reshape(10, -1)
    videos = [options.work / f"long-{at}.mp4" for at in range(len(paths))]
    for some, video in zip(paths, videos, strict=True):
        if not video.exists():
            join(some, video)
    documents = described([esmm.Document(at, video=video) for at, video in enumerate(videos)], options)
    frames = sum(item.modality == "image" for document in documents for item in document.items)
    print(f"a frame every {paths.size * CLIP_SECONDS / frames:.1f} s")

    audible = [at for at in np.ndindex(paths.shape) if is_audible(paths[at])]
    tasks = {"image": (list(np.ndindex(paths.shape)), 0.1, "jpg"), "audio": (audible, 3, "wav")}
    with indexed(documents, options) as collection:
        for modality, (places, length, ending) in tasks.items():
            queries, answers = [], []
            for number, (video, clip) in enumerate(chance.permutation(places)[:QUERIES]):
                start, file = chance.uniform(0, CLIP_SECONDS - length), options.work / f"{number}.{ending}"
                if not file.exists() and modality == "image":
                    read_frame(paths[video, clip], start, 1000).save(file)
                elif not file.exists():
                    file.write_bytes(as_wav(paths[video, clip], start, length))
                queries.append(esmm.Document(number, **{modality: file}))
                answers.append((str(video), clip * CLIP_SECONDS + start))
            name = "a still" if modality == "image" else "3 s of sound"
            print(f"{name} finds {share_found(collection, queries, answers, options)}")


def excerpts(options):
    """Five recordings of a minute, each of twelve sounds of the same few classes. Excerpts last 5 s, as MP3."""
    chance = np.random.default_rng(0)
    rows = [row for row in manifest("esc10") if row["label"] in ("rain", "sea_waves", "helicopter")]
    documents, queries, answers = [], [], []
    for at, some in enumerate(chance.permutation(rows)[:60].reshape(5, -1)):
        samples = np.concatenate([samples_of(DATA / "esc10" / row["audio"], 5) for row in some])
        raw = ["-f", "f32le", "-ar", RATE, "-i", "-"]
        ffmpeg(*raw, recording := options.work / f"recording-{at}.flac", data=samples.tobytes())
        documents.append(esmm.Document(at, audio=recording))
        for start in chance.uniform(0, 55, 8):
            file = options.work / f"excerpt-{len(queries)}.mp3"
            ffmpeg(*raw, file, data=samples[int(start * RATE) :][: 5 * RATE].tobytes())
            queries.append(esmm.Document(len(queries), audio=file))
            answers.append((str(at), start))
    with indexed(described(documents, options), options) as collection:
        print(f"an excerpt finds {share_found(collection, queries, answers, options)}")


def speed(options):
    """CPU time for a video of `moments`, enlarged to 1080p at 30 frames a second. The models are loaded first."""
    from benchmarks.neural import float32_pictures

    seconds, toolkit, peer = 36, Toolkit("neural"), float32_pictures()
    for modality in ("image", "text"):
        toolkit.prepared(modality)

    def every_second(video):
        pixels = ffmpeg(
            "-i", video, "-an", "-vf", "fps=1,scale=224:224", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"
        )
        return [
            peer(Image.fromarray(frame)) for frame in np.frombuffer(pixels, np.uint8).reshape(-1, 224, 224, 3)
        ]

    def cpu_seconds(work, *arguments):
        def used():
            return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        before = used()
        work(*arguments)
        return used() - before

    for name, frames in {"a key frame every second": 30, "key frames at cuts": 250}.items():
        if not (video := options.work / f"1080p-{frames}.mp4").exists():
            encoding = ["-preset", "superfast", "-b:v", "5M", "-g", frames]
            source = ["-t", seconds, "-i", options.work / "long-0.mp4"]
            ffmpeg(*source, "-vf", "scale=1920:1080,fps=30", *encoding, video)
        ours, theirs = (
            cpu_seconds(toolkit.describe, esmm.Item("video", str(video))),
            cpu_seconds(every_second, video),
        )
        print(
            f"{name}: {seconds / ours:.1f} times real time a core; ffmpeg and float32 {seconds / theirs:.1f}"
        )


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (clips, moments, excerpts, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--preset", choices=("neural", "classic"), default="neural")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "esmm-benchmark-videos"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    tasks[arguments.task](arguments)
