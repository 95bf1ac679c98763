export function render({model}) {
  const table = h("table")
  let names, groups = []
  // The rows stay in place, so that a choice can be made while training redraws the numbers.
  function build() {
    const several = model.targets.length > 1
    groups = model.targets.map(([name, rows]) => h("tbody", {},
      h("tr", {}, h("th", {colspan: 4, scope: "rowgroup"}, h("label", {},
        several && h("input", {type: "radio", name: "target", onchange: () => model.send_msg(name)}), name))),
      rows.map((row) => h("tr", {}, row.map(() => h("td"))))))
    table.replaceChildren(h("thead", {}, h("tr", {}, h("td"), ["RMSE", "MAE", "R²"].map((name) => h("th", {scope: "col"}, name)))), ...groups)
  }
  bind(model, ["targets", "chosen"], () => {
    const now = JSON.stringify(model.targets.map(([name]) => name))
    if (now !== names) build()
    names = now
    model.targets.forEach(([name, rows], i) => {
      const radio = groups[i].querySelector("input")
      if (radio) radio.checked = name === model.chosen
      rows.forEach((row, r) => row.forEach((text, c) => setText(groups[i].rows[r + 1].cells[c], text)))
    })
  })
  return h("div", {class: "errors", tabindex: 0, "aria-label": "Errors by target"}, table)
}
