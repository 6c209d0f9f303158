"""The page's main jobs, in a real browser."""

import re
import shutil

import pytest
from helpers import ASTRONAUT, scene
from playwright.sync_api import expect, sync_playwright
from serving import TOKEN, library, serving

import mien

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="alert(1)"> & ../?#%'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the page is not tested: no chromium on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def known(tmp_path):
    with mien.Gallery(tmp_path / "library.mien") as gallery:
        yield gallery


@pytest.fixture
def page(browser, known):
    """A tab that must end without an error, having asked nobody but the server for anything."""
    problems, asked = [], []
    with serving(known) as api, browser.new_context(base_url=api.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        yield page
        assert not context.cookies()
    assert not problems
    assert all(url.startswith(api.url) and TOKEN not in url for url in asked)


@pytest.fixture
def faces(known, photos, tmp_path):
    """Scan a library, and give each portrait's face by its file's stem."""
    known.scan(library(tmp_path / "photos", photos))
    return {re.split(r"[\\/.]", photo.path)[-2]: photo.faces[0] for photo in known.photos()}


def enter(page):
    page.goto(f"/#token={TOKEN}")
    expect(page.get_by_role("heading", level=1)).to_be_focused()


def title(page):
    return expect(page.get_by_role("heading", level=1))


def said(page, text):
    """Wait until a change has been made, and the view shows it."""
    expect(page.locator("#toast")).to_contain_text(text)
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def type_in(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_from_a_locked_empty_gallery_to_exported_names(page, known, photos, tmp_path):
    folder = library(tmp_path / "photos", photos)
    page.goto("/")
    page.get_by_label("Token").fill("wrong")
    press(page, "Unlock")
    expect(page.get_by_text("not this server's")).to_be_visible()
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Unlock")
    press(page, "Add a folder")
    page.get_by_label("Folder", exact=True).fill(str(tmp_path))
    press(page, "photos")
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(folder))
    press(page, "Scan")
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".card img").first).to_have_attribute("src", re.compile("^blob:"))
    sizes = [group.size for group in known.groups()]

    page.keyboard.press("t")
    type_in(page, "Ada")
    type_in(page, MARKUP)  # the next card has the focus at once
    expect(page.locator(".person .name")).to_have_count(2)
    page.keyboard.insert_text("ad")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".person .name")).to_have_text(["Ada", MARKUP])
    expect(page.locator(".card")).to_have_count(0)
    assert known.people() == {"Ada": sizes[0] + sizes[2], MARKUP: sizes[1]}
    page.keyboard.press("z")
    expect(page.locator(".card")).to_have_count(1)

    page.locator(".person", has_text="onerror").click()
    title(page).to_have_text(MARKUP)
    page.reload()
    title(page).to_have_text(MARKUP)
    page.keyboard.press("4")
    press(page, "Export beside the photos")
    expect(page.get_by_text("Wrote 9 sidecars")).to_be_visible()
    assert len(list(folder.glob("*.xmp"))) == 9


def test_a_mixed_group_is_sorted_out_by_keyboard(page, known, faces):
    mixed = known.split([face.id for face in faces.values()]).group
    enter(page)
    page.goto(f"/#/group/{mixed}")
    tiles = page.get_by_role("listbox", name="Faces of the group").get_by_role("option")
    expect(tiles).to_have_count(13)
    tiles.first.focus()
    page.keyboard.press("n")
    said(page, "Left out 1 face")
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "s"):
        page.keyboard.press(key)
    said(page, "Made a new group of 3 faces")
    page.keyboard.press("i")
    said(page, "Ignored 1 face")
    assert [group.size for group in known.groups()] == [8, 3]
    page.keyboard.press("t")
    type_in(page, "Ada")
    said(page, "Labelled 1 face as Ada")
    press(page, "Ignore all")
    title(page).to_have_text("People")
    page.goto("/#/ignored")
    press(page, "Select all shown")
    page.keyboard.press("u")
    title(page).to_have_text("Nothing is ignored")


def test_questions_are_answered_by_one_key(page, known, faces):
    for name, stem in (("Ada", "s5-1"), ("Bo", "s6-1")):
        known.label(name, face=faces[stem].id)
    first, second, *_ = known.questions()
    enter(page)
    page.keyboard.press("2")
    title(page).to_contain_text(first.name)
    page.keyboard.press("n")
    said(page, f"Not {first.name}")
    title(page).to_contain_text(second.name)
    assert first not in known.questions()
    page.keyboard.press("z")
    said(page, "Undone")
    title(page).to_contain_text(first.name)
    page.keyboard.press("y")
    page.keyboard.press("y")
    said(page, f"as {second.name}")
    assert known.people() == {first.name: 1 + first.size, second.name: 1 + second.size}


def test_a_person_is_corrected_renamed_merged_and_forgotten(page, known, faces):
    known.label("Ada", face=faces["s5-1"].id)
    known.label("Bo", group=faces["s6-1"].group)
    enter(page)
    page.get_by_role("link", name="Ada 5 faces").click()
    guessed, confirmed = (
        page.get_by_role("listbox", name=f"{kind} faces").get_by_role("option")
        for kind in ("Guessed", "Confirmed")
    )
    guessed.nth(0).click()
    guessed.nth(2).click(modifiers=["Shift"])
    press(page, "Confirm")
    expect(confirmed).to_have_count(4)
    guessed.first.click()
    press(page, "Not Ada")
    expect(guessed).to_have_count(0)
    press(page, "Rename")
    type_in(page, "Ada L.")
    title(page).to_have_text("Ada L.")
    press(page, "Merge")
    type_in(page, "b")
    title(page).to_have_text("Bo")
    assert known.people() == {"Bo": 9}
    press(page, "Undo")
    title(page).to_have_text("Ada L.")
    press(page, "Forget")
    page.keyboard.press("Enter")  # which cancels
    press(page, "Forget")
    assert known.people() == {"Ada L.": 4, "Bo": 5}
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    title(page).to_have_text("People")
    assert known.people() == {"Bo": 5}


def test_search_and_back_on_a_phone(page, known, faces):
    long = "Bo" + "o" * 60
    known.label("Ada", group=faces["s5-1"].group)
    known.label(long, group=faces["s6-1"].group)
    page.set_viewport_size({"width": 360, "height": 700})
    enter(page)

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    assert fits()
    page.get_by_role("link", name="Photos").click()
    for label, text, count in (("With…", "a", 5), ("Without…", "b", 4)):
        page.get_by_role("combobox", name=label).focus()
        type_in(page, text)
        expect(page.locator(".photo")).to_have_count(count)
        assert fits()
    page.go_back()
    page.get_by_role("link", name="together.png").click()
    expect(page.locator(".box")).to_have_text(["Ada", long])
    assert fits()
    page.keyboard.press("ArrowLeft")
    title(page).to_have_text("s5-4.png")
    page.go_back()
    expect(page.get_by_role("link", name="together.png")).to_be_focused()


def test_a_missed_face_is_drawn_in(page, known, tmp_path):
    scene((ASTRONAUT, 0, 0), size=(512, 400)).save(path := tmp_path / "crew.tif")
    known.scan(path, min_confidence=1)
    (photo,) = known.photos()
    assert not photo.faces
    enter(page)
    page.goto(f"/#/photo/{photo.id}")
    expect(page.get_by_role("img", name="crew.tif")).to_have_js_property("naturalWidth", 512)
    page.keyboard.press("d")
    pad, box = page.locator(".pad").bounding_box(), mien.locate(path)[0].box
    scale = pad["width"] / 512
    for (x, y), act in ((box[:2], page.mouse.down), (box[2:], page.mouse.up)):
        page.mouse.move(pad["x"] + x * scale, pad["y"] + y * scale)
        act()
    expect(page.get_by_role("combobox")).to_be_focused()
    type_in(page, "Eileen")
    expect(page.locator(".box")).to_have_text("Eileen")
    assert known.photo(photo.id).faces[0].box == pytest.approx(box, abs=3)
    assert known.identify(ASTRONAUT)[0].name == "Eileen"
    for key in ("d", "Shift+ArrowDown", "+", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".boxes .box")).to_have_count(2)
