export function render({model}) {
  const bar = h("progress", {max: 1, "aria-label": "Progress"}), words = h("span", {class: "muted"})
  const cancel = h("button", {onclick: () => model.send_msg("cancel")}, "Cancel")
  const el = h("div", {class: "job"}, bar, words, cancel)
  bind(model, "status", () => {
    const {fraction, text} = model.status
    el.hidden = !text
    if (fraction == null) bar.removeAttribute("value")
    else bar.value = fraction
    setText(words, text ?? "")
    words.title = text ?? ""
  })
  return el
}
