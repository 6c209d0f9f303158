"""The commands that teach a gallery: enroll and calibrate."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Unpack

from click import argument, command, option

from mien.batch.analysing import Result
from mien.cli import options
from mien.cli.batches import drawn
from mien.cli.output import Output, progress, tell
from mien.errors import DataError, FaceError, OptionError, VideoError
from mien.gallery.crop_folders import LEDGER, UNNAMED, CropFolders
from mien.gallery.enrolment import Enrolment, are_of_one_person
from mien.gallery.gallery import Gallery
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick
from mien.media.folders import Skipped, by_person, pictures_in
from mien.media.video import is_video
from mien.pipeline import Analysis
from mien.portraits import Portrait
from mien.store.people import normal_name
from mien.tracking.views import best_views


def photos_of(
    path: str, pick: Pick | None, gallery: Gallery, search: Search
) -> list[str | Portrait]:
    """A photo's path, or the best views in a video."""
    if not is_video(path):
        return [path]
    try:
        return [
            *best_views(path, pick=pick, model=gallery.model, **(search | Search(rotate=False)))
        ]
    except (FaceError, VideoError) as error:
        return [Portrait(path, problem=str(error))]


def refuse_a_persons_folder(
    paths: Sequence[str], albums: Iterable[list[str]], search: Search
) -> None:
    """Stop `mien enroll people/*`, which would make a person of each of one person's photos."""
    loose: dict[Path, list[str]] = {Path(path): [] for path in paths if os.path.isdir(path)}
    for file in chain.from_iterable(albums):
        if not is_video(file):
            loose.get(Path(file).parent, []).append(file)
    for folder, files in loose.items():
        if are_of_one_person(files, Locator(**search)):
            whole = folder.absolute()
            one, parent = (
                shlex.join([str(folder), "--name", whole.name]),
                os.path.relpath(whole.parent),
            )
            raise DataError(
                f"the photos in {folder} show one person, but each file would name its own, so "
                f"nobody was enrolled. For this person, run `mien enroll {one}`; for a folder of "
                f"such folders, `mien enroll {shlex.quote(parent)}`"
            )


def print_report(report: Enrolment, output: Output) -> None:
    """Print what became of a photo."""
    fields = ("name", "status", "reason", "face_id", "warnings", "doubted")
    record = {"path": report.source} | {field: getattr(report, field) for field in fields}
    if report.reason:
        output.failed, record["error"] = True, report.reason
    warnings = "; ".join(report.warnings)
    note = report.reason or (warnings and f"warning: {warnings}")
    if report.doubted and report.face_id is not None:
        confirm = shlex.join(["mien", "label", report.name, "--face", str(report.face_id)])
        note = f"{note}; it names nobody until you run `{confirm}`"
    output.write(record, [record | {"warnings": warnings, "note": note}])


def albums_in(
    path: str, folders: CropFolders | None, skipped: Skipped
) -> Iterator[tuple[str, list[str]]]:
    """The name and the files of each person under a path, which `cluster` may have written."""
    for label, files in by_person([path], skipped).items():
        if UNNAMED.fullmatch(label):
            skipped.kinds["unnamed group(s)"] += 1
        elif folders is None:
            yield label, files
        elif (name := folders.meaning(label)) is None:
            skipped.kinds["folder(s) of somebody who was forgotten"] += 1
        else:
            yield name, (left := folders.untaken(label, files))
            skipped.kinds += Counter({"crop(s) enrolled before": len(files) - len(left)})


@command()
@options.paths
@option("--name", metavar="NAME", help="Whose photos these all are.")
@options.chosen
@options.pick
@options.search
@options.output
def enroll(
    paths: Sequence[str],
    name: str | None,
    chosen: options.Chosen,
    pick: Pick | None,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    **search: Unpack[Search],
) -> None:
    """Add people to the gallery.

    A PATH is a photo, a video or a folder of photos. Without --name, each sub-folder or loose file
    names its person.
    """
    output = Output(
        as_json,
        as_csv,
        ["path", "name", "status", "note"],
        ["path", "name", "status", "reason", "face_id", "warnings"],
    )
    counts: Counter[str] = Counter()
    taken: list[Result] = []
    with output, ExitStack() as stack:
        known = stack.enter_context(chosen.open())
        skipped, ledgers = Skipped(), {}
        if name is None:
            for path in (path for path in paths if Path(path, LEDGER).is_file()):
                ledgers[path] = stack.enter_context(CropFolders(Path(path), known))
            albums = [
                each for path in paths for each in albums_in(path, ledgers.get(path), skipped)
            ]
            refuse_a_persons_folder(paths, (files for _, files in albums), search)
        else:
            albums = [(normal_name(name), list(pictures_in(paths, skipped=skipped)))]
        people: dict[str, list[str | Portrait]] = {}
        for label, files in (album for album in albums if album[1]):
            try:
                photos = people.setdefault(normal_name(label), [])
            except OptionError as error:
                output.fail(files[0], str(error))
                continue
            photos += [photo for path in files for photo in photos_of(path, pick, known, search)]
        if not (
            (total := sum(map(len, people.values()))) or any(f.named for f in ledgers.values())
        ):
            output.fail(", ".join(paths), "no pictures of a named person")
        for report in progress(known.enroll_many(people, pick=pick, **search), "photos", total):
            print_report(report, output)
            counts[report.status] += 1
            for folders in ledgers.values():
                folders.note(report)
            if draw and report.face and not is_video(report.source):
                taken.append(
                    Result(report.source, Analysis(faces=[replace(report.face, name=report.name)]))
                )
        list(drawn(taken, draw, paths))
        output.release()
        for line in skipped.lines():
            tell(line)
        if counts:
            tell(f"{known.path}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))
        if not known.calibrated:
            tell(
                "these features have no threshold yet; run `mien calibrate FOLDER` before "
                "identifying"
            )


@command()
@argument("folder", required=False)
@options.chosen
@options.pick
@options.upright_search
@options.formats
@options.threads
def calibrate(
    folder: str | None,
    chosen: options.Chosen,
    pick: Pick | None,
    as_json: bool,
    as_csv: bool,
    **search: Unpack[Search],
) -> None:
    """Fit the gallery's "unknown" to your own strangers, and report both error rates.

    FOLDER has photos of at least 20 people, and hundreds are better. They need no names, and
    whoever is enrolled is left out. Without it, the scanned photos are used. The gallery keeps a
    crop of each stranger's face.
    """
    if folder is not None and not os.path.isdir(folder):
        raise DataError(f"expected a folder of photos, but {folder} is none")
    output = Output(as_json, as_csv, ["strangers", "faces", "strangers_named", "enrolled_missed"])
    with (
        output,
        chosen.open() as known,
    ):
        report = known.calibrate(folder, pick=pick, **search)
        for path, reason in report.left_out.items():
            tell(f"{path}: left out: {reason}")
        output.write(asdict(report))
