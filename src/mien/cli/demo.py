"""The command that shows mien at work on the photos it ships."""

import io
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from click import command, option
from PIL import Image

from mien.cli import options
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import tell
from mien.gallery.gallery import Gallery
from mien.media.drawing import draw
from mien.media.outputs import Outputs

SAMPLES = Path(__file__).parent.parent / "samples"
ENROLLED = ("s5", "s6", "s10", "s22")
ASKED = (
    *(f"{name}-4.png" for name in ENROLLED),
    "s11-1.png",
    "s35-1.png",
    "astronaut.jpg",
    "grace_hopper.jpg",
)
HEIGHT = 224
LABELS = {
    "s5-1.png": "s5",
    "s6-1.png": "s6",
    "astronaut.jpg": "Eileen Collins",
    "grace_hopper.jpg": "Grace Hopper",
}
"""The photos that are named in the page's gallery. The others are left for the user."""


def side_by_side(rows: list[list[Image.Image]]) -> Image.Image:
    """Rows of pictures of one height as one picture."""
    width = max(sum(image.width for image in row) for row in rows)
    sheet = Image.new("RGB", (width, HEIGHT * len(rows)), "white")
    for number, row in enumerate(rows):
        left = (width - sum(image.width for image in row)) // 2
        for image in row:
            sheet.paste(image, (left, HEIGHT * number))
            left += image.width
    return sheet


def lay_out_library(path: Path) -> None:
    """Make a gallery of copies of the samples, scanned and partly named."""
    (folder := path.with_name("demo-photos")).mkdir(exist_ok=True)
    for sample in (*SAMPLES.glob("*.png"), *SAMPLES.glob("*.jpg")):
        if not (folder / sample.name).exists():
            shutil.copyfile(sample, folder / sample.name)
    with Gallery(path) as gallery:
        gallery.scan(folder)
        for photo in gallery.photos():
            if (name := LABELS.get(Path(photo.path).name)) and photo.faces:
                gallery.label(name, face=photo.faces[0].id or ())


@command()
@option(
    "--out",
    "--draw",
    "out",
    metavar="DIR",
    type=options.FOLDER,
    default="mien-demo",
    help="Where to write demo.jpg, and a gallery for `mien serve`.",
)
@options.formats
@options.threads
def demo(out: Path, as_json: bool, as_csv: bool) -> None:
    """Enrol four people, then identify other photos of them and four strangers.

    Your own gallery is not touched.
    """
    pictures = []
    with (
        FaceOutput(as_json, as_csv, NAMING) as output,
        tempfile.TemporaryDirectory() as folder,
        Gallery(Path(folder) / "demo.mien") as gallery,
    ):
        for name in ENROLLED:
            gallery.enroll(name, [SAMPLES / f"{name}-{number}.png" for number in (1, 2, 3)])
        tell(
            f"enrolled ORL's subjects {', '.join(ENROLLED)} from three photos each; the others "
            "are strangers"
        )
        for file in ASKED:
            with Image.open(SAMPLES / file) as photo:
                image = photo.resize((photo.width * HEIGHT // photo.height, HEIGHT))
            faces = gallery.identify(image)
            output.picture(file, image.size, faces)
            pictures.append(draw(image, faces))
    content = io.BytesIO()
    side_by_side([pictures[:4], pictures[4:]]).save(content, "JPEG", quality=90)
    tell(f"wrote {Outputs(out).write('demo', '.jpg', content.getvalue())}")
    if not (library := out / "demo.mien").exists():
        lay_out_library(library)
    program = "mien" if sys.argv[0].endswith(".py") or shutil.which("mien") else sys.argv[0]
    call = shlex.join([program, "serve", "--gallery", str(library)])
    tell(f"to name the samples' faces in your browser, run: {call}")
