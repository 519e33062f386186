import pytest
from mcap.reader import make_reader
from playwright.sync_api import expect

from fleet.training.services import approve_model
from tests.support.browser import assert_accessible
from tests.support.run_page import open_run, screen, seek

PAINTED = """(canvas, [left, top, width, height]) => {
  const box = [left * canvas.width, top * canvas.height, width * canvas.width, height * canvas.height];
  const sums = [0, 0, 0, 0];
  canvas.getContext("2d").getImageData(...box).data.forEach((value, at) => (sums[at % 4] += value));
  return sums.map((sum) => sum / box[2] / box[3]);
}"""


def test_a_reviewer_is_told_how_to_get_a_model_and_then_sees_depth_distances_and_the_cloud(
    page, site, road, recording, add_depth_model, approver, find_a_car
):
    open_run(page, site, road)
    expect(page.locator("#analyses")).to_contain_text("no approved model of the recipe depth")
    expect(page.locator("#depth")).to_be_hidden()

    approve_model(model=(model := add_depth_model(road, recording[1])), by=approver)
    find_a_car(road)
    open_run(page, site, road)
    page.get_by_role("button", name="Analyse: depth").click()
    seek(page, 5.55)
    expect(page.locator("#depth-scale")).to_have_text(
        f"Model-labelled, by model {model.pk}. Orange stands on the road."
    )
    # The wall is 30 m ahead, a quarter of the way down.
    red, _, blue, alpha = page.locator("#depth canvas").evaluate(PAINTED, [0.1, 0.2, 0.3, 0.1])
    assert alpha > 1
    assert red > 2 * blue

    overlay, below_the_box = screen(page).locator("canvas"), [0.47, 0.39, 0.06, 0.03]
    assert overlay.evaluate(PAINTED, below_the_box)[3] == 0
    page.get_by_role("button", name="Distances").click()
    assert overlay.evaluate(PAINTED, below_the_box)[3] > 20
    page.keyboard.press("v")
    near, far = (overlay.evaluate(PAINTED, [0.1, top, 0.1, 0.05]) for top in (0.9, 0.1))
    assert near[0] > 200 > 100 > far[0]
    assert_accessible(page)

    for time_s, key in ((1, "i"), (2, "o")):
        seek(page, time_s)
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the selection as MCAP").click()
    with download.value.path().open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == pytest.approx(10, abs=1)
