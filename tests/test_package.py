import ast
import re
import shutil
import subprocess
import sys

import pytest
from helpers import HOPPER, ROOT, scene
from test_video import write_video

import mien
from mien import weights

LAYERS = """errors keywords faces records threads media weights localization features pipeline
portraits describing matching models recognizer comparison tracking store batch gallery blurring
server research cli"""
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE FROM) ")
SOURCE = ROOT / "src" / "mien"


def test_the_public_names():
    kinds = "Data Face Gallery Image Mien Model NotFound Option Storage Video"
    classes = """Appearance Comparison Copy Enrolment Event Face Frame Gallery Model
    RBFClassifier"""
    functions = """appearances best_views blur compare crops describe draw events group load_model
    locate set_threads settled track"""
    wanted = {*(f"{kind}Error" for kind in kinds.split()), *classes.split(), *functions.split()}
    assert {name for name in mien.__all__ if callable(getattr(mien, name))} == wanted


def imported(text):
    """The top-level packages that some code imports, with mien's own as mien.LAYER."""
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "mien":
            names.append(f"mien.{node.attr}")
    found = set()
    for top, *rest in (name.split(".") for name in names):
        if top != "mien":
            found.add(top)
        elif rest and not rest[0].startswith("__"):
            home = getattr(mien, rest[0]).__module__ if rest[0] in mien.__all__ else f".{rest[0]}"
            found.add(f"mien.{home.split('.')[1]}")
    return found


def test_every_form_of_import_is_seen():
    code = "import torch.nn; from mien import weights, Gallery; from mien.store.people import add"
    assert imported("import mien; mien.track, mien.__version__") == {"mien.tracking"}
    assert imported(code) == {"torch", "mien.weights", "mien.gallery", "mien.store"}


def test_imports_point_only_upward_and_each_library_has_its_place():
    layers = [f"mien.{layer}" for layer in LAYERS.split()]
    places = {"torch": "research", "sqlite3": "store", "fastapi": "server", "uvicorn": "server"}
    for path in SOURCE.rglob("*.py"):
        if (own := path.relative_to(SOURCE).parts[0].removesuffix(".py")).startswith("__"):
            continue
        used = imported(text := path.read_text(encoding="utf-8"))
        above = layers[: layers.index(f"mien.{own}") + 1]
        assert {name for name in used if name.startswith("mien.")} <= set(above), path
        assert {places[name] for name in used & set(places)} <= {own}, path
        assert own == "store" or not SQL.search(text), path


def test_naming_a_face_loads_nothing_heavy_and_turns_telemetry_off(gallery, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = f"""
import os, sys, mien.cli
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
mien.Gallery({str(gallery.path)!r}).identify({str(HOPPER)!r})
heavy = {{"torch", "sklearn", "scipy", "av", "matplotlib", "faiss", "fastapi"}}
print(*sorted(heavy & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


@pytest.mark.parametrize("features", ["embedding", "dog"])
def test_the_shipped_calibration_belongs_to_the_shipped_features(features):
    assert (model := mien.load_model(features)).calibrated
    assert len(model.cohort.vectors) > 2000


@pytest.mark.parametrize("name", ["wide", "close-up", "embedding", "behnke"])
def test_each_card_is_for_the_shipped_model(name):
    assert weights.shipped(name).digest in (weights.FOLDER / f"{name}.md").read_text(
        encoding="utf-8"
    )


def test_the_package_is_small():
    files = [p for p in (ROOT / "src").rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    assert sum(path.stat().st_size for path in files) < 10e6


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def home_photos(tmp_path, photos, monkeypatch):
    """The files that the docs' examples name."""
    monkeypatch.chdir(tmp_path)
    for name, path in zip(("a1.jpg", "a2.jpg"), photos(5, 1, 2), strict=True):
        shutil.copy(path, name)
    (party := scene((*photos(5, 4), 20, 50), (*photos(35, 1), 300, 50))).save("party.jpg")
    (tmp_path / "photos").mkdir()
    for path in photos(6, 1, 2, 3, 4):
        shutil.copy(path, tmp_path / "photos")
    shutil.copy("party.jpg", "photos")
    write_video(tmp_path / "clip.mp4", [party] * 5)
    write_video(tmp_path / "ada.mp4", [scene((*photos(5, 3), 20, 50))] * 5)
    with mien.Gallery("family.mien") as gallery:
        gallery.enroll("Ada", "a1.jpg")


@pytest.mark.usefixtures("home_photos")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_the_examples_in_the_docs_run(page, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(weights.FOLDER.glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
