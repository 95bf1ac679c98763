from playwright.sync_api import expect


def test_an_activation_menu_and_its_dialog_lead_to_an_assessment_that_can_be_cancelled(visitor):
    page = visitor.open("model=Tanh-Sine(D)&width=4&seeds=1&epochs=1&assess.against=ReLU").page
    page.get_by_label("Activation 1").select_option("Assess…")
    menu = page.get_by_label("Activation", exact=True).filter(visible=True)
    expect(menu).to_have_value("Tanh")
    menu.select_option("Your own…")
    page.get_by_label("Definition").fill("Soft = z/(1 + abs(z))")
    visitor.button("Assess it").click()
    expect(menu).to_have_value("Soft")
    expect(visitor.button("Assess")).to_be_disabled()
    visitor.button("Cancel").click()
    expect(visitor.button("Assess")).to_be_enabled()
    expect(visitor.button("Download report")).to_be_disabled()
