// Helpers put in front of every component's module.

/** An element. Strings among the children become text, never markup. */
function h(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "text"].includes(tag)
  const el = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) el[name] = value
    else if (value !== false && value != null) el.setAttribute(name, value === true ? "" : value)
  }
  el.append(...children.flat().filter((child) => child != null && child !== false))
  return el
}

function icon(path) {
  return h("svg", {class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true"}, h("path", {d: path}))
}

/** Call `draw` now, and whenever one of the parameters changes. */
function bind(model, names, draw) {
  model.on(names, draw)
  draw()
}

function setText(el, text) {
  if (el.textContent !== text) el.textContent = text
}

function decode(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length)
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i)
  return bytes
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content]))
  h("a", {href, download: name}).click()
  setTimeout(() => URL.revokeObjectURL(href), 60000)
}

/** A button that puts `text()` on the clipboard. */
function copyButton(face, text, label = face) {
  const el = h("button", {class: "quiet", "aria-label": label}, face)
  el.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text())
      el.textContent = "Copied"
      setTimeout(() => { el.textContent = face }, 1500)
    } catch {
      prompt(label, text())  // plain HTTP has no clipboard
    }
  }
  return el
}

/** A button that unfolds `items`. Escape, a choice, or the focus moving on folds it again. */
function menu(label, face, items) {
  const summary = h("summary", {"aria-label": label, title: label, role: "button"}, face)
  const el = h("details", {class: "menu"}, summary, items)
  items.classList.add("items")
  items.addEventListener("pointerdown", (event) => event.preventDefault())
  items.addEventListener("click", () => { el.open = false })
  el.addEventListener("focusout", (event) => { if (!el.contains(event.relatedTarget)) el.open = false })
  el.addEventListener("keydown", (event) => {
    if (event.key === "Escape") { el.open = false; summary.focus() }
  })
  return el
}

const DOWNLOAD = "M12 4v11m-5-4 5 5 5-5M5 20h14"
const CROSS = "M6 6l12 12M18 6 6 18"
