"""`mien blur` beside deface: what is hidden, what else changes, who is still named, how fast."""

import contextlib
import io
import resource
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pages
import peers
from PIL import Image

import mien
from mien.features.embedders import choose
from mien.media.images import load
from mien.media.recording import Recording
from mien.research.evaluation import blurring, datasets

DEFACE = {
    "threshold": 0.2,
    "replacewith": "blur",
    "mask_scale": 1.3,
    "ellipse": True,
    "draw_scores": False,
    "enable_preview": False,
}
"""The defaults of its command."""


def centerface(threads):
    """deface's detector under ONNX Runtime."""
    from deface.centerface import CenterFace, default_onnx_path

    with (
        mock.patch("onnxruntime.InferenceSession", return_value=mock.MagicMock()) as opening,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        detector = CenterFace(default_onnx_path, backend="onnxrt")
    detector.sess = peers.session(opening.call_args.args[0], threads)
    return detector


def by_deface(detector, pixels):
    from deface.deface import anonymize_frame

    found, _ = detector(copy := pixels.copy(), threshold=DEFACE["threshold"])
    anonymize_frame(found, copy, DEFACE["mask_scale"], "blur", True, False, None, 20)
    return copy


def by_mien(pixels, **options):
    return np.asarray(mien.blur(pixels, **options))


def cpu_seconds(call):
    """The processor time of a call, with that of the programs that it runs."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = now()
    call()
    return now() - start


def blur(data):
    """The Blur protocol, and a tenth of its scenes on their side."""
    scenes = datasets.wider(data / "wider", "val")
    hiders = {"mien": by_mien, "deface": partial(by_deface, centerface(1))}
    return pages.side_by_side(
        {
            name: blurring.scenes(scenes, hide)
            | {"faces hidden, on its side": blurring.scenes(scenes[::10], hide, 1)["faces hidden"]}
            for name, hide in hiders.items()
        }
    )


def blur_recognition(data):
    """Of 200 LFW people, each enrolled from the very photo, how many a hidden face points to.

    The recogniser is told where the eyes, nose and mouth were.
    """
    albums = [paths for paths in datasets.lfw(data / "lfw").values() if len(paths) >= 5][:200]
    photos = [np.asarray(load(paths[0]).pixels) for paths in albums]
    faces = [
        min(mien.locate(photo), key=lambda face: np.hypot(*np.subtract(face.nose, 125)))
        for photo in photos
    ]
    covers = {"none": lambda pixels: pixels, "deface": partial(by_deface, centerface(1))}
    covers |= {style: partial(by_mien, style=style) for style in ("soft", "mosaic", "solid")}
    copies = {name: list(map(cover, photos)) for name, cover in covers.items()}
    rows = {name: {"cover": name} for name in covers}
    for label, features in (("mien", None), ("MobileFaceNet", peers.mobilefacenet_file(data))):
        embedder = choose(features)
        vectors = {
            name: np.concatenate(
                [
                    embedder(load(pixels), face.landmarks[None])[0]
                    for pixels, face in zip(pictures, faces, strict=True)
                ]
            )
            for name, pictures in copies.items()
        }
        own = np.eye(len(photos), dtype=bool)
        strangers = np.where(own, -1, vectors["none"] @ vectors["none"].T).max(1)
        threshold = np.quantile(strangers, 0.99)
        for name, row in rows.items():
            cosines = vectors[name] @ vectors["none"].T
            is_first = cosines.argmax(1) == np.arange(len(photos))
            row[f"{label}: named"] = 100 * float(np.mean(is_first & (cosines[own] > threshold)))
            row[f"{label}: best guess"] = 100 * float(is_first.mean())
    return list(rows.values())


def panned(data, path, size, frames):
    """A video that moves slowly across a WIDER scene of a family."""
    scene = next(s for s in datasets.wider(data / "wider", "val") if "Family" in s.path.name)
    with Image.open(scene.path) as photo, Recording(path) as video:
        for n in range(frames):
            left, width = 0.1 * photo.width * n / frames, 0.9 * photo.width
            box = left, 0, left + width, min(width * size[1] / size[0], photo.height)
            video.write(photo.resize(size, box=box), n / 25)
    return path


def blur_speed(data):
    """From file to file on one thread; and the clips' frames in which the face shows."""
    from deface.deface import image_detect, video_detect

    mien.set_threads(1)
    detector, rows = centerface(1), []

    def theirs(path, folder):
        if path.suffix == ".jpg":
            copy = folder / path.name
            image_detect(str(path), str(copy), detector, keep_metadata=False, **DEFACE)
            return
        one = ["-threads", "1"]
        config = {"codec": "libx264", "macro_block_size": 1, "output_params": one}
        with contextlib.redirect_stderr(io.StringIO()):
            video_detect(
                *(str(path), str(folder / f"{path.stem}.mp4"), detector),
                **{"cam": False, "nested": False, "ffmpeg_config": config, **DEFACE},
            )

    with tempfile.TemporaryDirectory() as name:
        ours, peer = Path(name, "mien"), Path(name, "deface")
        peer.mkdir()
        scenes = [scene.path for scene in datasets.wider(data / "wider", "val")[::10]]
        with Image.open(scenes[0]) as photo:
            photo.resize((4000, 3000)).save(large := Path(name, "large.jpg"), quality=92)
        clips = [datasets.clip(data / "clips" / clip) for clip in ("david", "faceocc2")]
        inputs = [
            ("to warm up", scenes[1:2], None),
            (f"{len(scenes)} scenes of 0.8 megapixels", scenes, None),
            ("a photo of 12 megapixels", [large], None),
            ("David, 320x240", [clips[0][0]], clips[0][1]),
            ("FaceOcc2, 320x240", [clips[1][0]], clips[1][1]),
            ("2 s of 1280x720", [panned(data, Path(name, "pan.mp4"), (1280, 720), 50)], None),
        ]
        for label, paths, true in inputs:
            seconds = np.sum(
                [
                    [
                        cpu_seconds(partial(*call))
                        for call in ((mien.blur, p, ours), (theirs, p, peer))
                    ]
                    for p in paths
                ],
                axis=0,
            ).tolist()
            row = {"input": label, "mien, s": seconds[0], "deface, s": seconds[1]}
            row["times faster"] = seconds[1] / seconds[0]
            copies = {"mien": ours / paths[0].name, "deface": peer / f"{paths[0].stem}.mp4"}
            for who, copy in copies.items():
                shown = None if true is None else blurring.frames_uncovered(paths[0], copy, true)
                row[f"frames uncovered, {who}"] = shown
            rows.append(row)
    return rows[1:]


PARTS = blur, blur_recognition, blur_speed
