import re
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import lanes
from lanes.bench.browser import serve

SNAKE = "Snake = z + sin(a*z)^2/a, a = 2"
RUN = {"data": "sine", "width": 4, "lr": 0.01, "samples": 200, "epochs": 5, "seeds": 1}


def test_typed_snake_trains_shows_its_shapes_and_travels_in_the_link(visitor, visit):
    page = visitor.open("&".join(f"{name}={value}" for name, value in RUN.items())).page
    dialog = page.get_by_role("dialog", name="Your own activation")
    curve = dialog.locator("path.value").last
    page.get_by_label("Activation 1").select_option("Your own…")
    example = curve.get_attribute("d")
    page.keyboard.type("Snake = z + sni(a*z)")
    expect(dialog.locator("mark")).to_have_text("sni")
    visitor.fill("Definition", "Snake = z/(z - 2)")
    expect(dialog).to_contain_text("at z = 2")
    expect(dialog.locator("path.fault")).to_be_attached()
    dialog.get_by_label("Definition").fill(SNAKE)
    expect(dialog).to_contain_text("Each unit learns its own a")
    assert curve.get_attribute("d") != example
    visitor.button("Use it").click()

    trained = lanes.train(model="Snake-Sine(D)", define=SNAKE, **RUN)
    loss = f"{trained.runs['test_loss'].item():.3g}"
    expect(page.get_by_role("switch", name="Lane Snake")).to_be_visible()
    expect(page.get_by_label("Test loss, seed 0")).to_have_text(loss)
    expect(page).to_have_url(re.compile("define=Snake"))
    link = urlsplit(page.url).query

    visitor.tab("Inside")
    visitor.settle()
    shown = pd.read_csv(visitor.download("Learnt shapes", "Data as CSV"))["learnt"].dropna()
    assert shown.values == pytest.approx(lanes.learnt_shapes(trained.model())["learnt"].values.ravel())
    assert len(set(shown) - {2}) == 4

    visitor.button("Edit lanes").click()
    page.get_by_label("Activation of lane 2, layer 1").select_option("Your own…")
    visitor.fill("Definition", "Soft = z/(1 + abs(z))")
    expect(page.get_by_label("Network as text")).to_have_value("[Snake:2 > Snake:2 | Soft:2 > Sine:2]")

    with serve(["lanes", "explore", "--no-browser", "--port={port}"]) as fresh:
        other = visit(fresh).open(link).page
        expect(other.get_by_role("status")).to_contain_text("Finished")
        expect(other.get_by_label("Test loss, seed 0")).to_have_text(loss)
        other.close()
