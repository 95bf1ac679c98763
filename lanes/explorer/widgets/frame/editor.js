// The lane editor. `modules[module][lane][layer]` lists [activation, units]. Each edit sends the whole text,
// which the server checks like any other network's.

function networkText(modules) {
  const lane = (layers) => layers.map((parts) => parts.map((part) => part.join(":")).join("+")).join(" > ")
  return modules.map((lanes) => `[${lanes.map(lane).join(" | ")}]`).join(" ")
}

const total = (parts) => parts.reduce((sum, [, units]) => sum + units, 0)
const laneWidth = (layers) => Math.max(...layers.map(total))

/** A lane with its widest layer at `width`, and all else in proportion. */
function scaled(layers, width) {
  const factor = width / laneWidth(layers)
  return layers.map((parts) => {
    let before = 0, given = 0  // the running sum is what is rounded, so that the parts add up
    return parts.map(([name, units]) => {
      before += units
      const share = units && Math.max(1, Math.round(before * factor) - given)
      given += share
      return [name, share]
    })
  })
}

/** The drawer. It shows an edit at once, and `update(form)` what the server has made of it. */
function laneEditor(send) {
  const el = h("div", {class: "drawer editor", hidden: true})
  let modules, accepted, table, typed = null, resized = {}
  const draw = () => el.hidden || rebuild(el, editorParts(modules, table, typed, actions))
  const actions = {
    edit: (change) => (...values) => {
      change(...values)
      typed = null
      send("model", networkText(modules))
      draw()
    },
    pick(part, name) {
      if (name !== YOUR_OWN) return actions.edit(() => { part[0] = name })()
      const before = part[0]
      part[0] = name
      send(name + before, networkText(modules))
      part[0] = before
    },
    // Step after step, a lane is scaled from its first shape: rounding would wear its taper away.
    resize(lanes, l, width) {
      const first = resized.last === JSON.stringify(lanes[l]) ? resized.first : lanes[l]
      lanes[l] = scaled(first, width)
      resized = {first, last: JSON.stringify(lanes[l])}
    },
    type(text) {
      typed = {text}
      send("model", text)
    },
  }
  el.update = (form) => {
    const changed = accepted !== networkText(form.modules)
    if (typed) typed = !changed && (form.refused || typed.refused) ? {...typed, refused: true} : null
    modules = structuredClone(form.modules)
    accepted = networkText(modules)
    table = form.activations
    draw()
  }
  return Object.assign(el, {draw})
}

/** `typed` is the visitor's own text, which stays in its field while it is refused. */
function editorParts(modules, table, typed, {edit, pick, resize, type}) {
  const count = (label, value, change) => textInput({
    type: "number", min: 1, "aria-label": label, "data-key": label,
    onchange({target}) {
      if (target.valueAsNumber >= 1) edit(change)(Math.round(target.valueAsNumber))
      else target.value = value
    },
  }, value)
  const add = (text, label, change) =>
    h("button", {class: "quiet add", "aria-label": label, "data-key": label, onclick: edit(change)}, icon(PLUS), text)

  const layerCell = (parts, where, depth) => h("td", {}, parts.map((part, p) => {
    const label = parts.length > 1 ? `${where}, part ${p + 1}` : where
    return h("div", {class: "part"},
      activationPicker(table, part[0], `Activation of ${label}`, (name) => pick(part, name), depth),
      count(`Units of ${label}`, part[1], (units) => { part[1] = units }),
      p ? iconButton(`Remove ${label}`, CROSS, edit(() => parts.splice(p, 1)))
        : iconButton(`Mix another activation into ${where}`, PLUS, edit(() => parts.push(["Identity", 2]))))
  }))

  let number = 0
  const laneRow = (layers, l, lanes) => {
    const name = `lane ${++number}`
    return h("tr", {},
      h("th", {scope: "row"}, `Lane ${number}`),
      h("td", {}, count(`Width of ${name}`, laneWidth(layers), (width) => resize(lanes, l, width))),
      layers.map((parts, depth) => layerCell(parts, `${name}, layer ${depth + 1}`, depth)),
      h("td", {}, iconButton(`Remove ${name}`, CROSS, edit(() => lanes.splice(l, 1)), {disabled: lanes.length < 2})))
  }

  const moduleTable = (lanes, m) => {
    const name = `module ${m + 1}`, used = lanes.flat(3)
    const spare = ["Tanh", "Sine", "ReLU", "Identity", ...Object.keys(table)].find((one) => !used.includes(one)) ?? "ReLU"
    const removeLayer = (depth) => lanes[0].length > 1 &&
      iconButton(`Remove layer ${depth + 1} of ${name}`, CROSS, edit(() => lanes.forEach((layers) => layers.splice(depth, 1))))
    return h("section", {class: "module"},
      h("table", {},
        h("tr", {},
          h("th", {}, h("h3", {}, `Module ${m + 1}`)), h("th", {}, "Width"),
          lanes[0].map((_, depth) => h("th", {}, `Layer ${depth + 1}`, removeLayer(depth)))),
        lanes.map(laneRow)),
      add("Lane", `Add a lane to ${name}`, () => lanes.push(lanes.at(-1).map((parts) => [[spare, total(parts)]]))),
      add("Layer", `Add a layer to ${name}`, () => lanes.forEach((layers) => layers.push(structuredClone(layers.at(-1))))),
      modules.length > 1 && h("button", {class: "quiet add", "aria-label": `Remove ${name}`, onclick: edit(() => modules.splice(m, 1))}, icon(CROSS), "Module"))
  }

  const text = textInput({
    "aria-label": "Network as text", "data-key": "text", spellcheck: "false", "aria-invalid": typed?.refused && "true",
    onchange: ({target}) => type(target.value),
  }, typed?.text ?? networkText(modules))
  return [
    h("div", {class: "modules"}, modules.map(moduleTable),
      add("Module", "Add a module", () => modules.push(structuredClone(modules.at(-1))))),
    h("label", {class: "field text"},
      h("span", {}, "Lanes lie side by side and do not mix; each reads all of the module before. As text:"), text),
  ]
}
