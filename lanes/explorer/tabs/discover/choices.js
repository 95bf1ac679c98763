export function render({model}) {
  const el = h("div", {class: "choices", role: "group", "aria-label": "Formulas by size"})
  const mark = () => {
    for (const button of el.querySelectorAll("button")) button.ariaPressed = button.value == model.picked
  }
  bind(model, ["rows"], () => {
    const choice = ({size, error, formula, chosen}) =>
      h("button", {value: size, onclick: () => model.send_msg(size)},
        h("span", {}, `${size}`), h("span", {}, error), h("code", {}, formula, chosen && h("b", {}, "result")))
    const head = h("div", {class: "muted"}, ["Size", "Error", "Formula"].map((name) => h("span", {}, name)))
    el.replaceChildren(head, ...model.rows.map(choice))
    mark()
    requestAnimationFrame(() => {
      const picked = el.querySelector("[aria-pressed=true]")
      if (picked) el.scrollTop = picked.offsetTop + picked.offsetHeight * 2 - el.clientHeight
    })
  })
  bind(model, ["picked"], mark)
  return el
}
