const OTHER = "Other…", SIZES = ["width", "parameters"]

function choose(label, options, value, pick) {
  const select = h("select", {"aria-label": label, "data-key": label, onchange: ({target}) => pick(target.value)})
  fillSelect(select, options).value = value
  return select
}

export function render({model}) {
  const el = h("div", {class: "axes"})
  // The model being put together, and the axis whose next value is being typed.
  let code = "D", mixed = ["ReLU", "Tanh", "Sine", "Identity"], typing = null

  const set = (name, values) => { model.value = {...model.value, [name]: [...new Set(values)]} }
  const add = (name, text) => set(name, [...model.value[name] ?? [], text])
  const without = (...names) => Object.fromEntries(Object.entries(model.value).filter(([name]) => !names.includes(name)))
  const row = (label, key, ...children) => h("div", {role: "group", "aria-label": label, "data-key": key},
    h("span", {class: "label"}, label), h("div", {class: "chips"}, children.flat()))
  const chipsOf = (name) => model.value[name].map((text) =>
    chip(text, () => set(name, model.value[name].filter((other) => other !== text))))
  const field = (name, label) => {
    const onchange = ({target}) => {
      typing = null
      const texts = target.value.split(name.endsWith("range") ? ";" : /[,;]/).map((text) => text.trim().replace(",", " to "))
      target.value = ""
      set(name, [...model.value[name], ...texts.filter(Boolean)])
    }
    const placeholder = name.endsWith("range") ? "0 to 1" : "value"
    return textInput({"aria-label": `Another of ${label}`, "data-key": "typed", placeholder, onchange})
  }

  const axis = (name) => {
    const {label = name, offered = [], typed = true} = model.axes[name] ?? {}
    const others = [...offered.filter((text) => !model.value[name].includes(text)), ...typed ? [OTHER] : []]
    const adder = typing === name || !offered.length ? field(name, label)
      : choose(`Add to ${label}`, [["", "Add…"], ...others.map((text) => [text, text])], "", (text) => {
        if (text !== OTHER) return add(name, text)
        typing = name
        draw()
        el.querySelector(`[data-key=${name}] input`).focus()
      })
    const other = SIZES[1 - SIZES.indexOf(name)]
    const last = other
      ? h("button", {class: "quiet", "data-key": "size", onclick: () => {
        model.value = {...without(...SIZES), [other]: model.axes[other].offered.slice(1, 4)}
      }}, other === "width" ? "By width instead" : "At equal size instead")
      : h("button", {class: "quiet", "data-key": "drop", "aria-label": `Do not vary ${label}`,
        onclick: () => { model.value = without(name) }}, "Drop")
    return row(label, name, adder, chipsOf(name), last)
  }

  const builder = () => {
    const names = mixed.slice(0, model.layouts.find(([key]) => key === code)[2])
    return row("Another model", "builder",
      choose("Layout to add", model.layouts.map(([key, title]) => [key, `${title} (${key})`]), code, (key) => { code = key; draw() }),
      names.map((name, i) => choose(`Activation ${i + 1} to add`, model.activations.map((each) => [each, each]), name,
        (chosen) => { mixed[i] = chosen; draw() })),
      h("button", {class: "plain", "data-key": "add", onclick: () => add("model", `${names.join("-")}(${code})`)}, "Add model"),
      h("button", {class: "quiet", "data-key": "shown", title: model.shown, onclick: () => add("model", model.shown)}, "Add the one in Train"),
      h("button", {class: "quiet", "data-key": "own", title: "Type an activation, and add a network of it", onclick: () => model.send_msg("own")}, YOUR_OWN))
  }

  const draw = () => {
    if (!model.value.model) return
    const names = Object.keys(model.value).filter((name) => name !== "model")
    const unused = Object.keys(model.axes).filter((name) => !(name in model.value) && !SIZES.includes(name))
    rebuild(el, row("Models", "model", chipsOf("model")), builder(),
      names.sort((a, b) => SIZES.includes(b) - SIZES.includes(a)).map(axis),
      row("More settings", "more", choose("Vary a setting",
        [["", "Vary…"], ...unused.map((name) => [name, model.axes[name].label])], "", (name) => set(name, []))))
  }
  bind(model, ["value", "activations", "shown"], draw)
  return el
}
