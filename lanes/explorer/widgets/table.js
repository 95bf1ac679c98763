const asCell = (cell) => typeof cell === "string" ? {text: cell} : cell

export function render({model}) {
  const head = h("tr"), body = h("tbody")
  const el = h("div", {class: model.tallest ? "table" : "table filling", style: `max-height: ${model.tallest || "none"}`, tabindex: 0},
    h("table", {"aria-label": model.label, class: model.folding && "folding"}, h("thead", {}, head), body))
  let sortedBy = null, descending = false, scrolledTo = null
  const column = (at) => asCell(model.columns[at] ?? "")

  function heading({text, note, style, ticked, disabled}, at) {
    const onchange = ({target}) => model.send_msg(["tick", at, target.checked])
    const onclick = () => {
      descending = at === sortedBy && !descending
      sortedBy = at
      draw()
    }
    const content = ticked != null ? h("label", {title: text}, h("input", {type: "checkbox", disabled, onchange}), h("span", {}, text))
      : model.sortable ? h("button", {onclick}, text) : text
    const sort = at === sortedBy && (descending ? "descending" : "ascending")
    return h("th", {scope: "col", class: style, "aria-sort": sort}, content, note && h("small", {}, note))
  }

  function row({cells, key, hint, style}, place) {
    const pick = () => model.send_msg(["pick", key])
    const onkeydown = (event) => {
      const step = {ArrowDown: 1, ArrowUp: -1}[event.key]
      if (event.key === "Enter") pick()
      else if (step) { event.preventDefault(); body.children[place + step]?.focus() }
    }
    // Tab stops at one row of the hundreds, and the arrow keys go on from there.
    const picking = model.pickable && {tabindex: place ? -1 : 0, onclick: pick, onkeydown, "aria-current": key === model.picked && "true"}
    const cell = ({text, note, style, colours = [], buttons = []}, at) =>
      h("td", {class: `${column(at).style ?? ""} ${style ?? ""}`, title: !hint && text.length > 24 && text, "data-heading": model.folding && column(at).text},
        colours.map((colour) => h("i", {style: `background: ${colour}`})), text, note && h("small", {}, note),
        buttons.map(([action, label]) => h("button", {"aria-label": label, onclick: () => model.send_msg([action, key])}, action)))
    return h("tr", {class: style, title: hint, ...picking}, cells.map(asCell).map(cell))
  }

  function draw() {
    const columns = model.columns.map(asCell)
    if (sortedBy >= columns.length) sortedBy = null
    const order = (a, b) => (a.cells[sortedBy].rank - b.cells[sortedBy].rank) * (descending ? -1 : 1)
    el.hidden = !model.rows.length
    rebuild(head, columns.map(heading))
    rebuild(body, (sortedBy == null ? model.rows : model.rows.toSorted(order)).map(row))
    columns.forEach(({ticked}, at) => { if (ticked != null) head.children[at].querySelector("input").checked = ticked })
    requestAnimationFrame(showPicked)
  }

  /** Scroll the table alone, and only once for each pick: `scrollIntoView` would move the page too. */
  function showPicked() {
    const picked = body.querySelector("[aria-current]")
    if (!picked || picked === scrolledTo) return
    scrolledTo = picked
    el.scrollTop = Math.max(el.scrollTop, picked.offsetTop + 2 * picked.offsetHeight - el.clientHeight)
  }

  bind(model, ["columns", "rows", "picked"], draw)
  return el
}
