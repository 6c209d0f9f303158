"""The commands that read photos: locate, describe, identify and compare."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from mien.cli import options
from mien.cli.batches import drawn, open_journal, report, surveyed
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, printable
from mien.collection.survey import Result, Survey
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE, Locator
from mien.recognition import comparison
from mien.recognition.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.recognition.gallery import Gallery
from mien.recognition.index import settings_for
from mien.recognition.records import normal_name


def locate(
    paths: options.Paths,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Find the faces in photos, with their eyes, nose and mouth."""
    survey = Survey(Locator(**options.search(min_face, min_confidence, locator, rotate)))
    with FaceOutput(as_json, as_csv) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        report(drawn(results, draw), output)


def describe(
    paths: options.Paths,
    features: options.FeatureChoice = None,
    input_range: options.InputRange = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Give a unit vector for each face. The table shows only its start; use --json or --csv."""
    search = options.search(min_face, min_confidence, locator, rotate)
    survey = Survey(Locator(**search), settings_for(features, options.parse_range(input_range)))
    with FaceOutput(as_json, as_csv, ["vector"]) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        report(drawn(results, draw), output)


def identify(
    paths: options.Paths,
    gallery: options.GalleryFile = None,
    rate: options.Rate = FALSE_ACCEPT_RATE,
    person: Annotated[
        str | None, Option(metavar="NAME", help="List only the photos that this person is in.")
    ] = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Name the faces in photos, or say "unknown"."""
    check_rate(rate)
    with Gallery(gallery) as known:
        matcher = known.matcher()
        survey = Survey(
            Locator(**options.search(min_face, min_confidence, locator, rotate)), known.features
        )
        if person is not None:
            known.faces(person := normal_name(person))
    with FaceOutput(as_json, as_csv, NAMING) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        named = (
            replace(each, faces=matcher.label(each.faces, each.vectors, rate)) for each in results
        )
        wanted = (
            r
            for r in named
            if not person or r.error or any(face.name == person for face in r.faces)
        )
        for result in drawn(wanted, draw):
            if person and output.is_table and not result.error:
                print(printable(result.path))
            else:
                report([result], output)


def compare(
    first: Annotated[str, Argument(metavar="PHOTO", help="A photo of one person.")],
    second: Annotated[str, Argument(metavar="PHOTO", help="Another.")],
    pick: options.PickRule = None,
    rate: options.Rate = FALSE_ACCEPT_RATE,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    threads: options.Threads = None,
) -> None:
    """Say whether two photos show the same person. The exit status is 0 for either answer."""
    search = options.search(min_face, min_confidence, locator, rotate)
    with Output(as_json, as_csv, ["first", "second", "same", "probability"]) as output:
        answer = comparison.compare(first, second, pick=pick, false_accept_rate=rate, **search)
        record = {
            "first": first,
            "second": second,
            "same": answer.same,
            "probability": answer.probability,
        }
        output.write(record, [record | {"same": "yes" if answer.same else "no"}])
    pair = zip((first, second), answer.faces, strict=True)
    list(drawn([Result(path, faces=[face]) for path, face in pair], draw))
