"""Face tags into a library and out of it."""

import shutil

import pytest
from helpers import names
from PIL import Image
from test_library import face_in, name_group_of, stems

import mien
from mien.media.xmp import Region, read_regions, write_regions


def tag(photo, *regions):
    """Write a sidecar as another program would, without mien's notes."""
    sidecar = photo.with_name(f"{photo.name}.xmp")
    sidecar.unlink(missing_ok=True)
    write_regions(photo, sidecar, [Region(*region) for region in regions])
    sidecar.write_text(sidecar.read_text().replace("Confirmed in mien: ", "Noted "))
    return sidecar


def tags(photo, sidecar=None):
    found = read_regions(photo, [sidecar or f"{photo}.xmp"])
    return sorted((region.name, region.confirmed) for region in found)


def test_tags_are_labels_even_where_no_face_is_found(library, album, photos):
    tag(album / "both.jpg", ("Ada", (10, 40, 125, 175)), ("Dog", (150, 20, 250, 120)))
    tag(album / "bo1.jpg", ("Unknown", (5, 5, 85, 105)))
    assert library.scan().read == 2
    assert library.people() == {"Ada": 1, "Dog": 1}
    (photo,) = library.photos(person="Dog")
    assert names(photo.faces) == ["Ada", "Dog", None]
    assert "ada1" in stems(library.find(person="Ada"))
    assert library.identify(*photos(35, 2), top=5)[0].candidates[0][0] == "Ada"
    assert (
        len(library.identify(*photos(35, 2), top=5)[0].candidates) == 1
    )  # the box teaches nothing


def test_a_correction_outlasts_the_tag_and_a_new_tag_replaces_the_old(library, album):
    box = (5, 5, 85, 105)
    for stem in ("ada1", "bo1", "cy1"):
        tag(album / f"{stem}.jpg", (stem, box))
    library.scan()
    library.label("Ada", face=face_in(library, "ada1").id)
    library.rename("cy1", "Cy")
    tag(album / "bo1.jpg", ("Bo", box))
    tag(album / "cy2.jpg", ("cy1", box))
    library.scan(album, min_face=25)
    assert library.people() == {"Ada": 1, "Bo": 1, "Cy": 2}
    library.export()
    assert [tags(album / f"{stem}.jpg") for stem in ("ada1", "cy2")] == [
        [("Ada", True)],
        [("Cy", True)],
    ]


def test_no_tag_brings_back_somebody_who_was_forgotten(library, album, photos):
    tag(album / "cy1.jpg", ("Cy", (5, 5, 85, 105)))
    library.scan()
    library.export()
    library.forget("Cy")
    Image.open(*photos(10, 8)).save(album / "later.jpg")
    tag(album / "later.jpg", ("Cy", (5, 5, 85, 105)))
    library.scan(album, min_face=25)
    assert (library.names(), library.totals().faces) == ([], 12)
    library.export()
    assert tags(album / "cy2.jpg") == []


def test_exported_guesses_never_come_back_as_confirmed(library, album, tmp_path):
    library.label("<Ada & Co>", face=face_in(library, "ada1").id)
    assert (library.export().written, library.export().unchanged) == (6, 6)
    assert [tags(album / f"ada{n}.jpg") for n in (1, 2)] == [
        [("<Ada & Co>", True)],
        [("<Ada & Co>", False)],
    ]
    assert library.scan().read == 0
    with mien.Gallery(tmp_path / "fresh") as fresh:
        fresh.scan(album)
        assert fresh.people() == {"<Ada & Co>": 1}
    tag(album / "ada2.jpg", ("<Ada & Co>", face_in(library, "ada2").box))  # its note is lost
    assert library.scan().read == 1
    assert library.people() == {"<Ada & Co>": 1}
    library.export(guesses=False)
    assert tags(album / "ada3.jpg") == []


def test_export_elsewhere_keeps_sub_folders_and_leaves_the_photos_alone(library, album, tmp_path):
    name_group_of(library, "cy1", "Cy")
    (album / "2019").mkdir()
    shutil.move(album / "cy1.jpg", album / "2019")
    library.scan()
    assert library.export(tmp_path / "out").written == 4
    assert tags(album / "2019/cy1.jpg", tmp_path / "out/2019/cy1.jpg.xmp") == [("Cy", True)]
    assert not list(album.rglob("*.xmp"))


@pytest.mark.parametrize("spoil", ["sidecar", "photo"])
def test_what_cannot_be_exported_safely_is_named_and_left(library, album, spoil):
    name_group_of(library, "cy1", "Cy")
    path = album / ("cy1.jpg.xmp" if spoil == "sidecar" else "cy1.jpg")
    path.write_text("<unfinished")
    report = library.export()
    assert (report.written, list(report.errors)) == (3, [str(album / "cy1.jpg")])
    assert path.read_text() == "<unfinished"
    assert list(library.scan().errors) == [str(album / "cy1.jpg")]
    assert library.people() == {"Cy": 4}
