"""The commands that teach a gallery: enroll and calibrate."""

import os
from collections import Counter
from dataclasses import asdict, replace
from typing import Annotated

from typer import Argument, Option

from mien.cli import options
from mien.cli.batches import drawn
from mien.cli.output import Output, progress, tell
from mien.collection.groups import UNNAMED
from mien.collection.survey import Result
from mien.errors import DataError, FaceError, VideoError
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE, Search
from mien.media.folders import by_person, pictures_in
from mien.media.video import is_video
from mien.recognition.enrolment import Enrolment
from mien.recognition.gallery import Gallery
from mien.recognition.photos import Photo, Pick
from mien.recognition.records import normal_name
from mien.tracking.views import best_views


def photos_of(path: str, pick: Pick | None, search: Search) -> list[str | Photo]:
    """A photo's path, or the best views in a video."""
    if not is_video(path):
        return [path]
    try:
        return [*best_views(path, pick=pick, **(search | Search(rotate=False)))]
    except (FaceError, VideoError) as error:
        return [Photo(path, problem=str(error))]


def print_report(report: Enrolment, output: Output) -> None:
    """Print what became of a photo."""
    fields = ("name", "status", "reason", "face_id", "warnings")
    record = {"path": report.source} | {field: getattr(report, field) for field in fields}
    if report.reason:
        output.failed, record["error"] = True, report.reason
    warnings = "; ".join(report.warnings)
    note = report.reason or (warnings and f"warning: {warnings}")
    output.write(record, [record | {"warnings": warnings, "note": note}])


def enroll(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Photos, videos, or folders of photos.")
    ],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Whose photos these all are.")
    ] = None,
    gallery: options.GalleryFile = None,
    pick: options.PickRule = None,
    features: options.FeatureChoice = None,
    input_range: options.InputRange = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    threads: options.Threads = None,
) -> None:
    """Add people to the gallery. Without --name, each sub-folder or loose file names its person."""
    search = options.search(min_face, min_confidence, locator, rotate)
    output = Output(
        as_json,
        as_csv,
        ["path", "name", "status", "note"],
        ["path", "name", "status", "reason", "face_id", "warnings"],
    )
    albums = by_person(paths) if name is None else {normal_name(name): list(pictures_in(paths))}
    counts: Counter[str] = Counter()
    taken: list[Result] = []
    with (
        output,
        Gallery(gallery, features=features, input_range=options.parse_range(input_range)) as known,
    ):
        people: dict[str, list[str | Photo]] = {}
        for label, files in albums.items():
            if name is None and UNNAMED.fullmatch(label):
                counts["unnamed groups passed over"] += 1
                continue
            try:
                photos = people.setdefault(normal_name(label), [])
            except ValueError as error:
                output.fail(files[0], str(error))
                continue
            photos += [photo for path in files for photo in photos_of(path, pick, search)]
        if not (total := sum(map(len, people.values()))):
            output.fail(", ".join(paths), "no pictures of a named person")
        for report in progress(known.enroll_many(people, pick=pick, **search), "photos", total):
            print_report(report, output)
            counts[report.status] += 1
            if draw and report.face and not is_video(report.source):
                taken.append(Result(report.source, faces=[replace(report.face, name=report.name)]))
        list(drawn(taken, draw))
        output.release()
        if counts:
            tell(f"{known.path}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))
        if not known.calibrated:
            tell(
                "these features have no threshold yet; run `mien calibrate FOLDER` before "
                "identifying"
            )


def calibrate(
    folder: Annotated[
        str,
        Argument(
            metavar="FOLDER", help="People who are not enrolled: a sub-folder or a file each."
        ),
    ],
    gallery: options.GalleryFile = None,
    pick: options.PickRule = None,
    features: options.FeatureChoice = None,
    input_range: options.InputRange = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    threads: options.Threads = None,
) -> None:
    """Fit the gallery's "unknown" to your own strangers, and report both error rates.

    It takes at least 20 people, and hundreds are better. The gallery keeps a crop of each face.
    """
    if not os.path.isdir(folder):
        raise DataError(f"expected a folder of strangers' photos, but {folder} is none")
    output = Output(as_json, as_csv, ["strangers", "faces", "strangers_named", "enrolled_missed"])
    with (
        output,
        Gallery(gallery, features=features, input_range=options.parse_range(input_range)) as known,
    ):
        report = known.calibrate(
            folder, pick=pick, **options.search(min_face, min_confidence, locator)
        )
        for path, reason in report.left_out.items():
            tell(f"{path}: left out: {reason}")
        output.write(asdict(report))
