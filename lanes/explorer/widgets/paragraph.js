export function render({model}) {
  const el = h("p", {class: "text"})
  bind(model, ["text", "muted"], () => {
    setText(el, model.text)
    el.classList.toggle("muted", model.muted)
  })
  return el
}
