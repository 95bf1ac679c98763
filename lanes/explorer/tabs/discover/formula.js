export function render({model}) {
  const el = h("div", {class: "finding"})
  bind(model, ["shown", "picked"], () => {
    const {mathml, verdict, summary, details} = model.shown
    if (!mathml) return el.replaceChildren(h("p", {class: "muted"}, summary ?? ""))
    const typeset = h("div", {class: "typeset", tabindex: 0, role: "group", "aria-label": "Typeset formula"})
    typeset.innerHTML = mathml  // the server has escaped the names in it
    typeset.classList.toggle("long", typeset.textContent.length > 70)
    el.replaceChildren(
      typeset,
      h("p", {class: "verdict", "data-verdict": verdict, role: "status"}, summary),
      h("dl", {}, [...model.picked ? [["Picked", model.picked]] : [], ...details].flatMap(([name, text]) => [h("dt", {}, name), h("dd", {}, text), h("dd", {}, copyButton("Copy", () => text, `Copy ${name}`))])),
    )
  })
  return el
}
