export function render({model}) {
  const el = h("div", {role: "status"})
  bind(model, ["lines", "refused", "mistake"], () => {
    el.className = model.refused ? "verdict refused" : "verdict"
    el.replaceChildren(...model.lines.map((line, i) => h("p", {class: i ? "text muted" : "text"}, line)))
    if (model.mistake.length) el.prepend(h("code", {}, marked(...model.mistake)))
  })
  return el
}
