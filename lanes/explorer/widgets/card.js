export function render({model, view}) {
  isolateLayout(view)
  const title = h("h2"), hint = h("span", {class: "hint"}), note = h("p", {class: "note"}), items = h("div")
  const download = menu("Download", icon(DOWNLOAD), items)
  const body = h("div", {class: model.framing ? "body" : "body plot"}, model.get_child("body"), note)
  const figures = h("dl")
  const el = h("section", {class: "frame"}, h("header", {}, title, hint, download), figures, body)
  bind(model, "figures", () => {
    figures.hidden = !model.figures.length
    figures.replaceChildren(...model.figures.map(([label, value, remark]) =>
      h("div", {}, h("dt", {}, label), h("dd", {}, h("b", {"aria-label": label}, value), h("small", {}, remark)))))
  })
  bind(model, ["title", "hint", "plot_title", "note"], () => {
    setText(title, model.title)
    setText(hint, hint.title = (model.hint || "{}").replace("{}", () => model.plot_title))
    setText(note, model.note)
    note.hidden = !model.note
    el.setAttribute("aria-label", model.title)
  })
  new ResizeObserver(() => { if (el.clientWidth) model.narrow = el.clientWidth < 480 }).observe(el)
  new IntersectionObserver((seen) => { model.in_view = seen.at(-1).isIntersecting }, {rootMargin: "-60px"}).observe(el)
  bind(model, "formats", () => {
    download.hidden = !model.formats.length
    const label = (format) => format === "SVG" ? "Figure as SVG" : `Data as ${format}`
    items.replaceChildren(...model.formats.map((f) => h("button", {onclick: () => model.send_msg(f)}, label(f))))
  })
  model.on("msg:custom", async ({name, base64, figure}) => save(name, figure ? await asSvg(figure) : decode(base64)))
  return el
}
