"""Pins, the visitor's own and a link's."""

from tests.explorer.visiting import PLAIN, QUICK, run_until, texts

QUICK += PLAIN


def pin(page):
    page.controls.receive(["press", "pin", 1])


def test_a_links_pins_put_the_visitors_own_aside(open_page):
    page = run_until(open_page(QUICK))
    pin(page)
    own = page.state.pinboard.pins
    for width in (2, 4):
        page.link.read(f"pin1.width={width}")
        assert [pin.settings.width for pin in page.state.pinboard.pins] == [
            width
        ] and page.state.pinboard.shelved == own
    page.state.pinboard.show_pins()
    assert page.state.pinboard.pins[0] is own[0] and page.state.pinboard.shelved == []


def test_own_pins_outlast_a_reload_and_a_links_pins(open_page):
    before = run_until(open_page(QUICK))
    pin(before)
    page = open_page(run_until(before).shell.query)
    page.shell.receive(["pins", before.shell.own_pins])
    page.link.read("&".join(f"pin{n}.width={2 * n}" for n in range(1, 5)))
    assert (len(page.state.pinboard.pins), page.state.pinboard.shelved) == (4, before.state.pinboard.pins)
    page.link.read(QUICK)
    assert (page.state.pinboard.pins, page.state.pinboard.shelved) == (before.state.pinboard.pins, [])


def test_pins_come_back_from_a_link_with_the_same_figures(open_page):
    page = run_until(open_page(QUICK))
    pin(page)
    page.state.setup.change(model="Tanh-Sine(D)")
    run_until(page).state.player.param.update(run=1, epoch=3, off=[0])
    pin(page)
    page.state.tab = "pins"
    table = texts(run_until(page).tabs["pins"].table)
    assert [row["Model"] for row in table] == ["A: ReLU-Sine(D)", "B: Tanh-Sine(D)"]
    assert {"Seed", "Lanes off", "Test loss"} <= set(table[1])
    assert texts(run_until(open_page(page.shell.query)).tabs["pins"].table) == table
