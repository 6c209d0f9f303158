import io
import json
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from mien.media.images import header_of, load
from mien.media.packets import NAMESPACES
from mien.media.pictures import Header
from mien.media.xmp import Region, SidecarError, read_regions, write_regions

needs_exiftool = pytest.mark.skipif(
    not shutil.which("exiftool"), reason="needs ExifTool (Debian: libimage-exiftool-perl)"
)

UPRIGHT = Header((200, 100), 1, ())
PHOTO = np.zeros((100, 200), np.uint8)
ADA, BO = Region("Ada", (19.5, 9.5, 59.5, 49.5)), Region("Bo", (119.5, 39.5, 159.5, 79.5))
ADAS_AREA = '<mwg-rs:Area stArea:x="0.2" stArea:y="0.3" stArea:w="0.2" stArea:h="0.4"/>'


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", "-overwrite_original", *map(str, arguments)])


def packet(body, attributes=""):
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declared} xmlns:z="urn:z/">'
        f'<rdf:Description rdf:about="" {attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    )


def mwg(*items, size=(200, 100)):
    return (
        '<mwg-rs:Regions rdf:parseType="Resource">'
        f'<mwg-rs:AppliedToDimensions stDim:w="{size[0]}" stDim:h="{size[1]}" stDim:unit="pixel"/>'
        f"<mwg-rs:RegionList><rdf:Bag>{''.join(items)}</rdf:Bag></mwg-rs:RegionList>"
        "</mwg-rs:Regions>"
    )


def item(name="Ada", kind="Face", area=ADAS_AREA):
    return (
        f'<rdf:li><rdf:Description mwg-rs:Name="{name}" mwg-rs:Type="{kind}">{area}'
        "</rdf:Description></rdf:li>"
    )


def microsoft(name="Ada", rectangle="0.1, 0.1, 0.2, 0.4"):
    return (
        '<MP:RegionInfo rdf:parseType="Resource"><MPRI:Regions><rdf:Bag>'
        f'<rdf:li MPReg:PersonDisplayName="{name}" MPReg:Rectangle="{rectangle}"/>'
        '<rdf:li MPReg:PersonDisplayName="Nowhere"/></rdf:Bag></MPRI:Regions></MP:RegionInfo>'
    )


@pytest.fixture
def sidecar(tmp_path):
    return tmp_path / "photo.jpg.xmp"


def rounded(regions):
    return [replace(each, box=tuple(round(side, 2) for side in each.box)) for each in regions]


def read(sidecar, photo=PHOTO):
    return rounded(read_regions(photo, [sidecar]))


def mine(region, confirmed=True):
    return replace(region, confirmed=confirmed, by_mien=True)


@needs_exiftool
@pytest.mark.parametrize("suffix", ["jpg", "heic", "tif"])
def test_all_eight_orientations_against_exiftool(tmp_path, suffix):
    """A white patch is stored at a known place, and found again in the displayed pixels."""
    stored = Image.new("RGB", (200, 100))
    stored.paste("white", (20, 10, 70, 50))
    area = {"X": 0.225, "Y": 0.3, "W": 0.25, "H": 0.4}
    paths = [tmp_path / f"{orientation}.{suffix}" for orientation in range(1, 9)]
    for orientation, path in enumerate(paths, 1):
        (exif := Image.Exif())[274] = orientation
        saver = pillow_heif.from_pillow(stored) if suffix == "heic" else stored
        saver.save(path, exif=exif.tobytes())
    fields = ",".join(f"{key}={share}" for key, share in area.items())
    exiftool(
        "-XMP-mwg-rs:RegionInfo={AppliedToDimensions={W=200,H=100,Unit=pixel},"
        f"RegionList=[{{Name=Ada,Type=Face,Area={{{fields},Unit=normalized}}}}]}}",
        *paths,
    )
    for path in paths:
        picture = load(path)
        patch = picture.image.convert("L").point(lambda level: level > 128).getbbox()
        region = Region("Ada", tuple(side - 0.5 for side in patch))
        assert rounded(read_regions(path)) == rounded(read_regions(picture)) == [region]
        assert write_regions(path, f"{path}.xmp", [region])
    written = json.loads(exiftool("-json", "-struct", *(f"{path}.xmp" for path in paths)))
    assert [each["RegionInfo"] for each in written] == 8 * [
        {
            "AppliedToDimensions": {"W": 200, "H": 100, "Unit": "pixel"},
            "RegionList": [
                {
                    "Name": "Ada",
                    "Type": "Face",
                    "Description": "Confirmed in mien: Ada",
                    "Area": area | {"Unit": "normalized"},
                }
            ],
        }
    ]


@pytest.mark.parametrize(
    "body",
    [
        mwg(item(), item("Rex", "Pet"), item(""), item("No area", area="")),
        mwg(item(), size=(4000, 2000)),
        mwg(item(area=ADAS_AREA.replace(".", ","))),
        mwg(
            item(
                area='<mwg-rs:Area stArea:x="40" stArea:y="30" stArea:w="40" stArea:h="40" '
                'stArea:unit="pixel"/>'
            )
        ),
        mwg(item()).replace("Bag", "Seq"),
        microsoft(),
        microsoft() + mwg(item()),
        microsoft("An old name") + mwg(item()),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_regions_as_programs_write_them(sidecar, body, encoding):
    sidecar.write_text(packet(body).replace("mwg-rs", "other"), encoding)
    assert read(sidecar) == [ADA]


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF"])
def test_a_sidecar_outranks_the_photo_but_a_guess_does_not(sidecar, kind):
    Image.fromarray(PHOTO).save(
        photo := io.BytesIO(), kind, xmp=packet(mwg(item())).encode() + b"\0"
    )
    write_regions(photo, sidecar, [Region("Cy", ADA.box, False), BO])
    assert read(sidecar, photo) == [mine(BO), ADA]
    sidecar.write_text(packet(microsoft("Bo", "0.6, 0.4, 0.2, 0.4")))
    assert read(sidecar, photo) == [BO]


def test_regions_measured_on_the_displayed_picture_or_on_another_crop(sidecar):
    (exif := Image.Exif())[274] = 6
    Image.new("L", (100, 200)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    sidecar.write_text(packet(mwg(item())))
    write_regions(photo, sidecar, [BO])
    assert read(sidecar, photo) == [ADA, mine(BO)]
    square = header_of(PHOTO[:, :100])
    assert read(sidecar, PHOTO[:, :100]) == []
    with pytest.raises(SidecarError, match="another shape"):
        write_regions(square, sidecar, [ADA])
    sidecar.unlink()
    write_regions(UPRIGHT, sidecar, [BO])
    write_regions(square, sidecar, [ADA])
    assert read(sidecar, PHOTO[:, :100]) == [mine(ADA)]


def test_everything_else_in_a_sidecar_stays(sidecar):
    body = "<!-- a note --><z:title>a &amp; b&#13;</z:title>" + mwg(item(), item("Rex", "Pet"))
    original = packet(body, 'z:lines="one&#10;two&#9;&quot;"')
    sidecar.write_text(original)
    sidecar.chmod(0o640)
    assert write_regions(UPRIGHT, sidecar, [Region("Cy", ADA.box), mine(BO, False)])
    assert read(sidecar) == [ADA, mine(BO, False)]
    assert write_regions(UPRIGHT, sidecar, [])
    assert "".join(sidecar.read_text().split()) == "".join(original.split())
    assert sidecar.stat().st_mode & 0o777 == 0o640
    assert os.listdir(sidecar.parent) == [sidecar.name]


def test_others_faces_are_removed_on_request(sidecar):
    sidecar.write_text(packet(microsoft() + mwg(item())))
    renamed = Region("Ada L.", ADA.box)
    assert write_regions(UPRIGHT, sidecar, [renamed], lambda region: region.name == "Ada")
    assert read(sidecar) == [mine(renamed)]
    assert '"Ada"' not in sidecar.read_text()


def test_an_unchanged_sidecar_is_not_rewritten_nor_an_empty_one_made(sidecar):
    assert not write_regions(UPRIGHT, sidecar, [])
    assert not sidecar.exists()
    rng = np.random.default_rng(0)
    for orientation in range(1, 9):
        header = Header((4032, 3024), orientation, ())
        corners = rng.uniform(-50, 2900, (20, 2)).tolist()
        regions = [Region(f"{x}", (x, y, x + 99.9, y + 99.9), x < y) for x, y in corners]
        assert write_regions(header, sidecar, regions)
        before = sidecar.stat().st_ino
        assert not write_regions(header, sidecar, regions[::-1])
        assert sidecar.stat().st_ino == before


def test_names_stay_text(sidecar):
    names = ['<b>&amp;"李" ]]>', "Guessed by mien: x", "a\nb"]
    regions = [Region(name, ADA.box, False, True) for name in names]
    write_regions(UPRIGHT, sidecar, regions)
    assert read(sidecar) == regions


@needs_exiftool
def test_a_guess_stays_a_guess_until_it_is_renamed(sidecar, tmp_path):
    regions = [mine(ADA, False), mine(BO)]
    write_regions(UPRIGHT, sidecar, regions)
    exiftool("-Rating=3", sidecar)
    assert read(sidecar) == regions
    assert not write_regions(UPRIGHT, sidecar, regions)
    Image.fromarray(PHOTO).save(photo := tmp_path / "photo.jpg")
    exiftool("-tagsFromFile", sidecar, "-RegionInfo", photo)
    assert rounded(read_regions(photo)) == regions
    exiftool("-RegionDescription=", sidecar)  # as a program that rebuilds the regions would
    assert read(sidecar) == [mine(ADA, False), BO]
    exiftool("-RegionName=Cy", "-RegionName=Bo", sidecar, photo)
    assert read(sidecar)[0] == rounded(read_regions(photo))[0] == Region("Cy", ADA.box)


@pytest.mark.parametrize("description", ["mwg-rs:Description", "mwg-rs:Lost"])
def test_two_guesses_that_somebody_swapped_are_theirs(sidecar, description):
    write_regions(UPRIGHT, sidecar, [mine(ADA, False), mine(BO, False)])
    content = sidecar.read_text().replace("mwg-rs:Description", description)
    sidecar.write_text(
        content.replace(">Ada<", ">?<").replace(">Bo<", ">Ada<").replace(">?<", ">Bo<")
    )
    swapped = [Region("Bo", ADA.box), Region("Ada", BO.box)]
    assert read(sidecar) == swapped
    assert write_regions(UPRIGHT, sidecar, [mine(ADA, False)])
    assert read(sidecar) == swapped
    assert "Description>Guessed" not in sidecar.read_text()


@pytest.mark.parametrize(
    "content",
    [
        packet(mwg(item()))[:-30],
        "<html/>",
        '<!DOCTYPE x [<!ENTITY a "Ada">]>' + packet(mwg(item("&a;"))),
        packet("<z:a>" * 5000 + "</z:a>" * 5000),
    ],
    ids=range(4),
)
def test_a_sidecar_that_cannot_be_parsed_is_refused_and_kept(sidecar, content):
    sidecar.write_text(content)
    for call in (lambda: read(sidecar), lambda: write_regions(UPRIGHT, sidecar, [ADA])):
        with pytest.raises(SidecarError, match=r"photo\.jpg\.xmp: not XMP"):
            call()
    assert sidecar.read_text() == content


def test_a_failed_write_leaves_the_old_sidecar(sidecar, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_regions(UPRIGHT, sidecar, [ADA])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_regions(UPRIGHT, sidecar, [BO])
    assert (read(sidecar), os.listdir(sidecar.parent)) == ([mine(ADA)], [sidecar.name])
