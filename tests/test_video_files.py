"""Video files as cameras, phones and editors really save them, and the copies that mien writes."""

import os
import socket
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import mien
from mien.media import playback
from mien.media.recording import FORMATS, Recording, suffix_for
from mien.media.video import still_at, stills

COLOURS = np.array([[(200, 40, 90), (30, 180, 60)], [(20, 60, 210), (230, 220, 200)]], np.uint8)
EVEN = [n / 25 for n in range(30)]


def quarters(width=96, height=64):
    return np.array(Image.fromarray(COLOURS).resize((width, height), Image.NEAREST))


def colours_of(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].astype(float)


def clip(path, pixels=None, *, stamps=range(30), codec="libx264", sounds=(), options=None, **more):
    """25 frames a second. `more` has `prepare(output, video)`, `restamp(packet)` or `sound_at`."""
    pixels = quarters() if pixels is None else pixels
    flags = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", container_options=flags) as output:
        video = output.add_stream(codec, 25, options, width=pixels.shape[1], height=len(pixels))
        more.get("prepare", lambda *_: None)(output, video)
        tracks = [output.add_stream(name, rate, layout=layout) for name, rate, layout in sounds]
        for track in tracks:
            track.metadata["title"] = "Secret"
            track.codec_context.bit_rate = 192_000 if track.codec_context.rate > 16_000 else 12_200
        packets, encoder = [], video.codec_context
        for n, stamp in enumerate(stamps):
            marked = pixels.copy()
            marked[:8, : 3 * n] = 0  # a bar that tells the frames apart
            frame = av.VideoFrame.from_ndarray(marked, "rgb24").reformat(
                format=encoder.pix_fmt,
                dst_colorspace=encoder.colorspace,
                dst_color_range=encoder.color_range,
            )
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            packets += video.encode(frame)
        for packet in packets + video.encode():
            more.get("restamp", lambda _: None)(packet)
            output.mux(packet)
        for track in tracks:
            rate = track.codec_context.rate
            wave = 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate * len(stamps) // 25) / rate)
            wave[: rate // 2] = 0
            tone = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            tone.sample_rate, tone.time_base = rate, Fraction(1, rate)
            tone.pts = round(rate * (stamps[0] / 25 + more.get("sound_at", 0)))
            output.mux(track.encode(tone) + track.encode())
    return path


def times(path):
    return [still.time for still in stills(path)]


def copied(source, suffix=None):
    target = source.with_name(f"copy{suffix or suffix_for(source)}")
    with Recording(target, source) as recording:
        for still in stills(source):
            recording.write(still.picture.pixels, still.time)
    return target


def onsets(path, track=0):
    """When each tone starts, in seconds after the first frame."""
    with av.open(path) as container:
        start = next(container.decode(video=0)).time or 0
    found, last = [], -1
    with av.open(path) as container:
        resampler = av.AudioResampler("flt", "mono")
        for frame in container.decode(audio=track):
            for piece in resampler.resample(frame):
                for time in piece.time + np.flatnonzero(piece.to_ndarray()[0] > 0.1) / piece.rate:
                    found, last = found + [time - start] * bool(time - last > 0.3), time
    return found


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 30])
def test_every_display_matrix(tmp_path, degrees, mirrored):
    def prepare(_, video):
        video.set_display_rotation(degrees, hflip=mirrored)

    source = clip(tmp_path / "a.mp4", stamps=range(2), prepare=prepare)
    wanted = np.asarray(Image.fromarray(quarters()).rotate(degrees, expand=degrees % 90 == 0))
    wanted = wanted[:, ::-1] if mirrored else wanted
    for path in (source, copied(source)):
        shown = next(stills(path)).picture.pixels
        assert shown.shape == wanted.shape
        assert np.abs(shown - wanted.astype(float)).mean() < 7


def stored_order(packet):
    packet.pts = packet.dts = packet.dts + 2


@pytest.mark.parametrize(
    ("name", "codec", "restamp"),
    [
        ("a.avi", "libx264", None),
        ("a.avi", "mpeg4", None),
        ("a.h264", "libx264", None),
        ("a.mpg", "mpeg2video", None),
        ("a.flv", "libx264", None),
        ("a.mp4", "libx264", stored_order),
        ("a.mkv", "libx264", stored_order),
    ],
)
def test_b_frames_with_missing_or_reordered_stamps(tmp_path, name, codec, restamp):
    more = {"restamp": restamp} if restamp else {}
    options = {"bf": "3", "b_strategy": "0", "qmax": "4"}
    source = clip(tmp_path / name, codec=codec, options=options, **more)
    for path in (source, copied(source)):
        assert times(path) == pytest.approx(EVEN, abs=0.001)
        bars = [(still.picture.pixels[3].sum(1) < 140).sum() for still in stills(path)]
        assert [round(bar / 3) for bar in bars] == list(range(30))


@pytest.mark.parametrize("starts", [(90_000, 0), (0, 90_000), (50, 50), (500, 400, 9_000)])
@pytest.mark.parametrize("sounds", [(), [("mp2", 48_000, "stereo")]])
def test_a_clock_that_jumps(tmp_path, starts, sounds):
    pieces = [
        clip(tmp_path / "piece.ts", stamps=range(n, n + 30), sounds=sounds).read_bytes()
        for n in starts
    ]
    (source := tmp_path / "joined.ts").write_bytes(b"".join(pieces))
    found = times(source)
    assert found == pytest.approx(np.arange(30 * len(starts)) / 25, abs=0.1 if sounds else 0.001)
    for suffix in (".ts", ".webm"):
        assert times(copy := copied(source, suffix)) == pytest.approx(found, abs=0.001)
        if sounds:
            assert onsets(copy) == pytest.approx([time + 0.5 for time in found[::30]], abs=0.06)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".flv", ".h264"])
def test_one_frame_by_its_time(tmp_path, suffix):
    stamps = range(30) if suffix == ".avi" else range(500, 650, 5)
    path = clip(tmp_path / f"a{suffix}", stamps=stamps, options={"g": "6", "bf": "2"})
    for still in stills(path):
        assert np.array_equal(still_at(path, still.time).pixels, still.picture.pixels)
    with pytest.raises(mien.VideoError):
        still_at(path, 99)


def test_a_long_pause_is_no_jump(tmp_path):
    source = clip(tmp_path / "a.mp4", stamps=[0, 1, 1500, 1501], options={"bf": "0"})
    assert times(source) == times(copied(source)) == pytest.approx([0, 0.04, 60, 60.04])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv"])
@pytest.mark.parametrize("start", [0, 500])
def test_a_file_cut_off_between_two_frames(tmp_path, suffix, start):
    path = clip(tmp_path / f"a{suffix}", stamps=range(start, start + 30), options={"bf": "0"})
    assert times(path) == pytest.approx(EVEN)
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux()][15]
    path.write_bytes(path.read_bytes()[:place])
    with pytest.raises(mien.VideoError, match="cut off or damaged: 15 frames"):
        times(path)


def test_an_mp4_that_lacks_only_its_last_frame(tmp_path):
    path = clip(tmp_path / "a.mp4", options={"bf": "0"})
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux()][29]
    path.write_bytes(path.read_bytes()[:place])
    with pytest.raises(mien.VideoError, match="29 frames"):
        times(path)


@pytest.mark.parametrize(
    ("name", "sound", "suffix", "codec"),
    [
        ("a.avi", ("pcm_mulaw", 8000, "mono"), ".avi", "pcm_mulaw"),
        ("a.avi", ("pcm_mulaw", 8000, "mono"), ".mp4", "aac"),
        ("a.avi", ("pcm_alaw", 8000, "mono"), ".ts", "aac"),
        ("a.avi", ("adpcm_ima_wav", 22_050, "stereo"), ".mp4", "aac"),
        ("a.mov", ("pcm_s24be", 96_000, "5.1"), ".webm", "opus"),
        ("a.mov", ("pcm_s16le", 48_000, "stereo"), ".mov", "pcm_s16le"),
        ("a.mkv", ("flac", 44_100, "stereo"), ".mkv", "flac"),
        ("a.mkv", ("libopus", 48_000, "stereo"), ".avi", "mp2"),
        ("a.mkv", ("libopus", 48_000, "stereo"), ".webm", "opus"),
        ("a.ts", ("aac", 44_100, "stereo"), ".mp4", "aac"),
        ("a.ts", ("ac3", 48_000, "5.1"), ".mkv", "ac3"),
    ],
)
def test_any_sound_is_copied_or_converted(tmp_path, name, sound, suffix, codec):
    source = clip(tmp_path / name, sounds=[sound], options={"bf": "0"})
    copy = copied(source, suffix)
    assert onsets(copy) == pytest.approx(onsets(source), abs=0.05)
    assert len(onsets(copy)) == 1
    with av.open(copy) as container:
        assert container.streams.audio[0].codec_context.name == codec


@pytest.mark.parametrize("sound_at", [-0.4, 0.4])
def test_every_track_keeps_its_place_in_a_file_that_starts_late(tmp_path, sound_at):
    sounds = [("aac", 44_100, "mono"), ("pcm_mulaw", 8000, "mono")]
    source = clip(tmp_path / "a.mov", stamps=range(500, 530), sounds=sounds, sound_at=sound_at)
    copy = copied(source, ".mp4")
    assert onsets(copy, 0) + onsets(copy, 1) == pytest.approx([0.5 + sound_at] * 2, abs=0.03)


def test_a_security_cameras_sound_reaches_the_annotated_video(cli, tmp_path):
    source = clip(tmp_path / "a.avi", sounds=[("pcm_mulaw", 8000, "mono")], options={"bf": "0"})
    assert cli("track", source, "--draw", tmp_path / "out").status == 0
    (copy,) = (tmp_path / "out").iterdir()
    assert (times(copy), onsets(copy)) == (pytest.approx(EVEN), pytest.approx([0.5], abs=0.03))


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_container_keeps_an_odd_size_and_nothing_private(tmp_path, suffix):
    def prepare(output, video):
        output.metadata.update(title="Secret", location="+48.8577+002.2950/")
        output.add_attachment("Secret.txt", "text/plain", b"Secret")
        video.metadata["title"], video.codec_context.pix_fmt = "Secret", "yuv444p"

    sounds = [("aac", 44_100, "stereo")]
    source = clip(tmp_path / "a.mkv", quarters(97, 65), sounds=sounds, prepare=prepare)
    copy = copied(source, suffix)
    assert times(copy) == pytest.approx(EVEN, abs=0.001)
    assert onsets(copy) == pytest.approx(onsets(source), abs=0.07)
    assert (pixels := next(stills(copy)).picture.pixels).shape == (65, 97, 3)
    assert colours_of(pixels)[:2, :2] == pytest.approx(COLOURS, abs=6)
    with av.open(copy) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
        said = str([container.metadata, *(stream.metadata for stream in container.streams)])
    assert "Secret" not in said
    assert "48.85" not in said


def test_wide_pixels_stay_wide_in_a_copy_that_any_player_takes(tmp_path):
    def prepare(_, video):
        video.codec_context.sample_aspect_ratio = Fraction(32, 27)

    copy = copied(clip(tmp_path / "a.mp4", quarters(720, 480), stamps=range(2), prepare=prepare))
    assert next(stills(copy)).picture.size == (853, 480)
    with av.open(copy) as container:
        assert container.streams.video[0].codec_context.pix_fmt == "yuv420p"


@pytest.mark.parametrize("tags", [(1, 1, 1, 1), (1, 2, 12, 13), (6, 1, 6, 6), (9, 1, 9, 18)])
def test_a_copy_keeps_the_matrix_range_primaries_and_transfer(tmp_path, tags):
    fields = ("colorspace", "color_range", "color_primaries", "color_trc")

    def prepare(_, video):
        for field, tag in zip(fields, tags, strict=True):
            setattr(video.codec_context, field, tag)

    source, planes = clip(tmp_path / "a.mp4", stamps=range(2), prepare=prepare), []
    for path in (source, copied(source), copied(source, ".webm")):
        assert colours_of(next(stills(path)).picture.pixels) == pytest.approx(COLOURS, abs=6)
        with av.open(path) as container:
            frame = next(container.decode(video=0))
        assert tuple(getattr(frame, field) for field in fields) == tags
        planes.append(colours_of(frame.to_ndarray()[:64]))
    assert np.ptp(planes, axis=0).max() <= 3


def test_a_failure_leaves_no_file(tmp_path):
    source = clip(tmp_path / "a.mp4")
    for frames, preview in ((3, False), (0, True)):
        (target := tmp_path / "copy.mp4").touch()

        def fail(frames=frames, preview=preview, target=target):
            with Recording(target, source, preview=preview) as recording:
                for n in range(frames):
                    recording.write(quarters(), n / 25)
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            fail()
        assert not target.exists()
    too_wide = np.zeros((2, 40_000, 3), np.uint8)
    with pytest.raises(mien.VideoError, match="cannot write"), Recording(target) as recording:
        recording.write(too_wide, 0)
    assert not target.exists()


@pytest.mark.parametrize("recognised", [True, False])
def test_a_files_content_opens_no_other_file_and_no_address(tmp_path, monkeypatch, recognised):
    if not recognised:
        monkeypatch.setattr(playback, "PLAYLISTS", ())
    monkeypatch.chdir(tmp_path)
    clip(tmp_path / "other.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        for content in (
            playlist.format("other.ts"),
            playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"),
            "ffconcat version 1.0\nfile other.ts\n",
        ):
            for path in (tmp_path / "list.mp4", tmp_path / "list.m3u8"):
                path.write_text(content)
                with pytest.raises(mien.VideoError, match="playlist" if recognised else "cannot"):
                    next(stills(path))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_is_no_pattern_and_no_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("1.png", "2.png", "%d.png"):
        Image.fromarray(quarters()).save(name)
    assert times("%d.png") == [0]
    if os.name == "posix":
        assert len(times(clip(tmp_path / "concat:a.mp4").name)) == 30


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_read_but_not_waited_on_for_ever(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe.ts")
    content = clip(tmp_path / "a.ts").read_bytes()
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert times(pipe) == pytest.approx(EVEN)
    monkeypatch.setattr(playback, "TIMEOUT", 0.1)
    with pytest.raises(mien.VideoError, match=r"nothing came through the pipe|cannot read"):
        times(pipe)
