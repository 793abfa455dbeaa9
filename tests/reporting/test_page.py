import shutil

import lifted
import numpy as np
import pytest
from handmade import data_of, layout_of, model_of

import quadlift as ql
from quadlift.data import Description
from quadlift.errors import FileError

HOSTILE = "<img src=x onerror=alert(1)></title> $\\oops{$"
DATES = np.datetime64("2020-01-01") + np.arange(21) * np.timedelta64(12, "h")


@pytest.fixture(autouse=True)
def small_figures(monkeypatch):
    monkeypatch.setattr("quadlift.plots.style.DPI", 30)


def named_model():
    field = np.ones((len(DATES), 10, 8))
    field[:, :3, :3] = np.nan
    labels = Description(units={HOSTILE: HOSTILE}, input_names=(HOSTILE,))
    example = ql.Dataset({HOSTILE: field}, DATES, np.ones(len(DATES)), description=labels)
    return model_of(like=example, time_unit=24.0, choices={HOSTILE: HOSTILE})


def test_the_page_works_offline_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    model, inputs = named_model(), np.full(len(DATES), 0.2)
    states = model.integrate((0.4, 0), DATES, inputs).states
    evaluation = ql.report(model, ql.Dataset(states, DATES, inputs), tmp_path / "report.html")
    assert evaluation.error < 1e-8

    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=chromium).new_page(), []
        for event in ("pageerror", "dialog", "console", "request"):
            page.on(event, events.append)
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == model.summary.verdict
        assert page.inner_text(".badge") == "not trained on"
        assert page.inner_text("#states h3") == f"{HOSTILE} ({HOSTILE})"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        shown = page.locator(".reel img:visible").first
        before = shown.get_attribute("src")
        page.locator("input[type=range]").fill("20")
        assert page.inner_text("output").startswith("2020-01-11")
        assert page.locator(".reel img:visible").count() == 3
        assert shown.get_attribute("src") != before
        page.click("button")
        page.locator("output span:visible", has_text="2020-01-0").wait_for()

        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert [getattr(event, "url", event) for event in events] == [page.url]


def test_a_blow_up_overrules_a_good_summary(tmp_path):
    model, times = model_of(lambda z, _: [z[0] ** 2], (-1.0,), layout_of((30,))), np.linspace(0, 3, 32)
    ql.report(model, ql.Dataset(model.decode(0.5 + 0.1 * times[:, None]), times), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'class="verdict poor"' in page
    assert "But on the data of this report it blows up" in page


def test_a_page_on_a_failed_model_alone_says_so_first(tmp_path):
    model = model_of(like=layout_of(parameters=["load"]), error=np.inf, baseline_error=np.inf, sizes=())
    assert ql.report(model, None, tmp_path / "report.html") is None
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (
        "<h1>This model cannot forecast beyond its training data: on held-out data it blows up.</h1>" in page
    )
    assert "Sweep of load" in page


def test_an_unwritable_path_is_refused(tmp_path):
    model = model_of()
    with pytest.raises(FileError, match="Cannot write"):
        ql.report(model, data_of(model), tmp_path / "missing" / "report.html")


def test_a_notebook_shows_the_equations_and_keeps_names_as_text():
    assert "<img" not in named_model()._repr_html_()
    text = model_of()._repr_html_().replace("&nbsp;", " ").replace("<i>z</i>", "z")
    assert "dz<sub>2</sub>/dt = 1 z<sub>1</sub> − 0.1 z<sub>2</sub>" in text


@pytest.mark.filterwarnings("error::quadlift.errors.ExtrapolationWarning")
def test_a_constructed_lift_is_shown_as_its_system(tmp_path):
    model = lifted.driven_oscillator(error=0.7)
    ql.report(model, None, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "z3 = z1^2, z4 = z1 (" in page and "Hopf at mu" in page
    assert lifted.pendulum().added_states == ["z3 = cos(z1)", "z4 = sin(z1)"]


def test_nudged_starts_stay_on_the_manifold():
    """Off it, z3 - x² would act as another damping, and change the size of the cycle."""
    swings = [
        abs(line.get_ydata()[-500:]).max() for line in ql.plots.long_run(lifted.van_der_pol()).axes[0].lines
    ]
    np.testing.assert_allclose(swings, [2.0086] * 6, atol=1e-3)
