export function render({model}) {
  const el = h("div", {class: "preview", tabindex: 0, "aria-label": "The first rows"})
  let boxes = []

  function heading(column, i) {
    boxes[i] = h("input", {type: "checkbox", onchange: () => model.send_msg([i, boxes[i].checked])})
    return h("th", {scope: "col"}, h("label", {title: column.name}, boxes[i], h("span", {}, column.name)), h("small"))
  }

  function mark() {
    const rows = [...el.querySelectorAll("tr")]
    model.roles.slice(0, boxes.length).forEach((role, i) => {
      Object.assign(boxes[i], {checked: role === "input", disabled: role === "target"})
      setText(boxes[i].closest("th").lastChild, role)
      for (const row of rows) row.children[i + 1].className = role.replace(" ", "-")
    })
  }

  bind(model, ["table"], () => {
    const {columns = [], rows = []} = model.table
    boxes = []
    el.hidden = !columns.length
    el.replaceChildren(h("table", {},
      h("thead", {}, h("tr", {}, h("td", {class: "muted"}, "row"), columns.map(heading))),
      h("tbody", {}, rows.map((row, r) =>
        h("tr", {}, h("td", {class: "muted"}, row), columns.map((column) => h("td", {}, column.cells[r]))))),
    ))
    mark()
  })
  model.on("roles", mark)
  return el
}
