export function render({model}) {
  const el = h("p", {class: model.strong ? "text strong" : "text"})
  bind(model, ["text", "muted"], () => {
    setText(el, model.text)
    el.classList.toggle("muted", model.muted)
  })
  return el
}
