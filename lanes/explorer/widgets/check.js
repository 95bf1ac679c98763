export function render({model}) {
  const box = h("input", {type: "checkbox", onchange: () => { model.value = box.checked }})
  bind(model, "value", () => { box.checked = model.value })
  return h("label", {class: "check"}, box, model.label)
}
