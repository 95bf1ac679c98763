// A table that sorts by the column clicked. A click on a row asks Python to open it.
export function render({model}) {
  const head = h("tr"), body = h("tbody")
  let column = null, descending = false

  function draw() {
    const {columns, rows} = model.table
    if (column >= columns.length) column = null
    head.replaceChildren(...columns.map((name, at) => h("th",
      {class: at ? "" : "name", "aria-sort": at === column && (descending ? "descending" : "ascending")},
      h("button", {onclick: () => sortBy(at)}, name))))
    // A cell is [text, rank]: Python ranks each column, since JSON has no infinity.
    const order = (a, b) => (a.cells[column][1] - b.cells[column][1]) * (descending ? -1 : 1)
    body.replaceChildren(...(column == null ? rows : rows.toSorted(order)).map((row, place) => {
      const open = () => model.send_msg({version: model.table.version, row: row.number})
      // Tab stops at one row of the hundreds, and the arrow keys go on from there.
      const onkeydown = (event) => {
        const step = {ArrowDown: 1, ArrowUp: -1}[event.key]
        if (event.key === "Enter") open()
        else if (step) { event.preventDefault(); body.children[place + step]?.focus() }
      }
      return h("tr", {tabindex: place ? -1 : 0, title: row.hint, onclick: open, onkeydown},
        row.cells.map(([text], at) => h("td", {class: at ? "" : "name", "data-verdict": columns[at] === "verdict" && text}, text)))
    }))
  }

  function sortBy(at) {
    descending = at === column && !descending
    column = at
    draw()
    head.children[at].firstChild.focus()
  }

  bind(model, "table", draw)
  return h("div", {class: "leaderboard"}, h("table", {}, h("thead", {}, head), body))
}
