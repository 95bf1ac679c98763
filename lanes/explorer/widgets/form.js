// Labelled controls, and the picker of an activation.

const YOUR_OWN = "Your own…", ASSESS = "Assess…"
const HANDLERS = ["onclick", "oninput", "onchange"]

/** Make an element's content like `children`. A control with the same `data-key` is kept and brought up to date,
 * so that the cursor, an open list and a click under way all survive. Handlers must read `event.target`. */
function rebuild(el, ...children) {
  const fresh = children.flat().filter(Boolean), old = [...el.childNodes]
  fresh.forEach((node, i) => {
    if (!old[i]) el.append(node)
    else if (old[i].nodeName !== node.nodeName || old[i].dataset?.key !== node.dataset?.key) old[i].replaceWith(node)
    else if (node.nodeType === Node.TEXT_NODE) setText(old[i], node.data)
    else updateElement(old[i], node)
  })
  for (const node of old.slice(fresh.length)) node.remove()
}

function updateElement(el, like) {
  const value = like.value
  for (const {name} of [...el.attributes]) if (!like.hasAttribute(name)) el.removeAttribute(name)
  for (const {name, value} of like.attributes) if (el.getAttribute(name) !== value) el.setAttribute(name, value)
  for (const name of HANDLERS) el[name] = like[name]
  rebuild(el, [...like.childNodes])
  if (["input", "select"].includes(el.localName)) showValue(el, value)
}

/** An input that knows whether it holds text which has not been sent. */
function textInput(attributes, value = "") {
  const el = h("input", {autocomplete: "off", ...attributes})
  for (const type of ["input", "change", "blur"]) el.addEventListener(type, () => { el.typing = type === "input" }, true)
  // Enter on the text that was there before causes no change.
  el.addEventListener("keydown", ({key}) => { if (key === "Enter") el.typing = false })
  return Object.assign(el, {value})
}

/** Never over what is being typed. Under the cursor the new value is selected, so that typing replaces it. */
function showValue(input, value) {
  if (input.typing || input.value === value) return
  input.value = value
  if (input.matches("input:focus")) input.select()
}

/** `options` are [value, label, group or null]. */
function fillSelect(select, options) {
  const groups = new Map()
  select.replaceChildren()
  for (const [value, label, group] of options) {
    if (group && !groups.has(group)) groups.set(group, select.appendChild(h("optgroup", {label: group})))
    const parent = groups.get(group) ?? select
    parent.append(h("option", {value}, label))
  }
  return select
}

/** A control for a row of `fields.py`. It is updated in place, so that typing and open lists are not disturbed. */
function field(first, send) {
  const shared = {"aria-label": first.label, onchange: () => send(first.name, input.value)}
  const input = first.options ? h("select", shared) : textInput(shared)
  // A browser moves a tap to the nearest element that listens, so the name must listen to be tapped for its hint.
  const el = h("label", {class: `field ${first.name}`}, h("span", {onclick() {}}, first.label), input)
  if (first.suggested) {
    el.append(h("datalist", {id: `${first.name}-list`}, first.suggested.map((value) => h("option", {value}))))
    input.setAttribute("list", `${first.name}-list`)
  }
  let listed
  el.update = ({value, hint, options, attributes}) => {
    if (options && listed !== JSON.stringify(options)) fillSelect(input, options)
    listed = JSON.stringify(options)
    for (const [name, setting] of Object.entries(attributes)) {
      if (setting === false || setting == null) input.removeAttribute(name)
      else input.setAttribute(name, setting)
    }
    showValue(input, value)
    el.title = hint
  }
  return el
}

/** A list of activations, beside the curve (solid) and the derivative (dashed) of the one chosen. */
function activationPicker(table, name, label, choose, stage = null, more = []) {
  const {colour, stages, definition} = table[name]
  const curves = (stage === null ? stages : [stages[stage % stages.length]]).map(([curve, slope]) =>
    h("svg", {class: "curve", viewBox: "0 0 39 20", role: "img", "aria-label": `${name} and its derivative`},
      h("path", {class: "slope", d: slope}), h("path", {d: curve})))
  const select = h("select", {"aria-label": label, "data-key": label, onchange({target}) {
    const chosen = target.value
    if (!(chosen in table)) target.value = name  // it is an action, and no activation
    choose(chosen)
  }})
  fillSelect(select, [...Object.keys(table), YOUR_OWN, ...more].map((option) => [option, option])).value = name
  const title = `${definition || name} from −3 to 3; dashed, its derivative`
  return h("span", {class: "picker", style: `--colour: ${colour}`, title}, curves, select)
}

function iconButton(label, path, onclick, more = {}) {
  return h("button", {class: "quiet", "aria-label": label, "data-key": label, title: label, onclick, ...more}, icon(path))
}

/** One of several values. Once it is removed, the focus goes to the start of its row. */
function chip(text, remove) {
  const onclick = ({currentTarget: {parentNode: row}}) => { remove(); row.firstChild?.focus() }
  return h("button", {"aria-label": `Remove ${text}`, onclick}, h("span", {}, text), icon(CROSS))
}

const PLUS = "M12 5v14M5 12h14"
