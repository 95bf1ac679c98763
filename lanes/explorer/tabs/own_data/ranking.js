// A click on a row, or its button, asks Python to train that network.
export function render({model}) {
  const body = h("tbody")
  const el = h("div", {class: "standings"}, h("table", {"aria-label": "Ranking"},
    h("thead", {}, h("tr", {}, model.columns.map((name) => h("th", {scope: "col"}, name)))), body))
  bind(model, "rows", () => {
    el.hidden = !model.rows.length
    rebuild(body, model.rows.map(({name, colours, cells}, place) => h("tr", {"data-key": place, onclick: () => model.send_msg(name)},
      h("td", {}, String(place + 1)),
      h("td", {}, h("button", {class: "quiet", title: "Train it in the Train tab"},
        colours.map((colour) => h("i", {style: `background: ${colour}`})), name)),
      cells.map((text) => h("td", {}, text)))))
  })
  return el
}
