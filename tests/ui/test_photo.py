import shutil

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from paintflow_core import images, stylize
from paintflow_core.painting import library
from tests import pictures
from tests.painting.making import same


def upload(page, label, picture, name="lac d'été.PNG"):
    data = picture if isinstance(picture, bytes) else images.encode(picture)
    uploader = page.get_by_test_id("stFileUploader").filter(has_text=label)
    uploader.locator("input").set_input_files({"name": name, "mimeType": "image/png", "buffer": data})


def button(page, name):
    return page.get_by_role("button", name=name, exact=name == "Paint")


def download(page, name):
    with page.expect_download() as started:
        button(page, name).click()
    return started.value


def test_a_photo_is_painted_as_the_api_paints_it_replayed_and_taken_into_the_studio(server, page, home):
    photo = pictures.quadrants()
    photo.info["icc_profile"] = pictures.swapped_profile()
    page.goto(f"{server.url}/photo")
    expect(button(page, "Paint")).to_be_disabled()
    upload(page, "Photograph", photo)
    expect(page.get_by_alt_text("The photograph")).to_be_visible()
    page.get_by_text("Impasto").click()
    page.get_by_role("spinbutton").fill("7")
    button(page, "Paint").click()
    saved = download(page, "Download PNG")
    oil = Image.open(saved.path())
    assert saved.suggested_filename == "lac d'été in oils.png" and oil.info["icc_profile"] == pictures.swapped_profile()
    assert same(oil, stylize(photo, manner="impasto", seed=7))

    page.get_by_text("Strokes", exact=True).click()
    replay = Image.open(download(page, "Download replay").path())
    expect(page.get_by_alt_text("The strokes")).to_have_js_property("naturalWidth", photo.width)
    errors = []
    for frame in (0, replay.n_frames - 1):
        replay.seek(frame)
        errors.append(np.abs(np.asarray(replay.convert("RGB"), int) - images.to_srgb(oil)).mean())
    assert replay.n_frames > 10 and errors[1] < min(errors[0], 8)

    button(page, "Open in the studio").click()
    expect(page.get_by_test_id("easel")).to_have_attribute("data-size", "96,64")
    entry = library.find(page.get_by_test_id("easel").get_attribute("data-painting"))
    assert entry.name == "lac d'été in oils" and same(entry.open().current, oil)
    page.close()
    shutil.rmtree(entry.folder)


def test_a_bad_file_is_named_a_long_job_can_be_cancelled_and_a_painting_can_be_followed(server, page):
    page.goto(f"{server.url}/photo")
    upload(page, "Photograph", b"not a picture", "*notes*.png")
    expect(page.get_by_test_id("stAlert")).to_contain_text("*notes*.png is not a picture")

    upload(page, "Photograph", pictures.quadrants().resize((6000, 4000), Image.Resampling.NEAREST))
    button(page, "Paint").click()
    button(page, "Cancel").click()
    expect(button(page, "Paint")).to_be_enabled()
    expect(page.get_by_alt_text("The photograph")).to_be_visible()
    expect(button(page, "Download PNG")).to_have_count(0)

    page.get_by_text("Like a painting").click()
    expect(button(page, "Paint")).to_be_disabled()
    upload(page, "Photograph", pictures.quadrants())
    expect(page.get_by_alt_text("The photograph")).to_have_js_property("naturalWidth", 96)
    upload(page, "Painting to follow", pictures.meadow())
    button(page, "Paint").click()
    oil = Image.open(download(page, "Download PNG").path())
    assert same(oil, stylize(pictures.quadrants(), like=pictures.meadow()))
