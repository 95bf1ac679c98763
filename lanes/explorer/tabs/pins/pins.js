export function render({model}) {
  const el = h("table")
  bind(model, "table", () => {
    const {columns, rows} = model.table
    const row = ([letter, colour, name, cells], number) => h("tr", {},
      h("th", {scope: "row", title: name}, h("i", {style: `background: ${colour}`}), `${letter}: ${name}`),
      cells.map((cell) => h("td", {title: cell}, cell)),
      h("td", {class: "actions"},
        h("button", {"aria-label": `Open ${letter}`, onclick: () => model.send_msg(["open", number])}, "Open"),
        h("button", {class: "quiet", "aria-label": `Remove ${letter}`, onclick: () => model.send_msg(["remove", number])}, icon(CROSS))))
    el.replaceChildren(h("tr", {}, ["Model", ...columns, ""].map((name) => h("th", {scope: "col"}, name))), ...rows.map(row))
  })
  return h("div", {class: "scroller"}, el)
}
