export function render({model}) {
  const el = h("div", {class: "chips", role: "group", "aria-label": model.label})
  bind(model, ["value", "options"], () => {
    const add = h("select", {
      "aria-label": `Add to ${model.label}`,
      onchange: ({target}) => { model.value = [...model.value, target.value] },
    })
    const others = model.options.filter((name) => !model.value.includes(name))
    rebuild(el, fillSelect(add, [["", "Add…"], ...others.map((name) => [name, name])]),
      model.value.map((name) => chip(name, () => { model.value = model.value.filter((other) => other !== name) })))
  })
  return h("div", {}, h("span", {class: "label"}, model.label), el)
}
