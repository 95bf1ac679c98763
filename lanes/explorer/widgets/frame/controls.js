const ICONS = {
  play: "M8 5.5v13l10-6.5z",
  pause: "M8 6v12h2V6zM14 6v12h2V6z",
  step: "M6 6.5v11l8-5.5zM18 6v12",
  reset: "M4.5 12a7.5 7.5 0 1 0 2.4-5.5L4.5 9m0-4.5V9H9",
  reseed: "M7 4h10a3 3 0 0 1 3 3v10a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zM8.5 8.5h.1M12 12h.1M15.5 15.5h.1",
  pin: "M9 4h6l-.5 6 3 4h-11l3-4zM12 14v6",
  tiles: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  find: "M10.5 4.5a6 6 0 1 0 0 12 6 6 0 0 0 0-12zM15 15l5 5",
  unfold: "M7 10l5 5 5-5",
}

function transport(model, send) {
  const press = (name, label, title) => iconButton(label, ICONS[name], () => send("press", name), {title})
  const play = h("button", {class: "play", onclick: () => send("press", model.clock.playing ? "pause" : "play")})
  bind(model, "clock", () => {
    const {playing, finished} = model.clock, label = playing ? "Pause" : "Play"
    play.title = finished ? "Train again, slowly enough to watch" : label
    if (play.getAttribute("aria-label") === label) return
    play.setAttribute("aria-label", label)
    play.replaceChildren(icon(playing ? ICONS.pause : ICONS.play))
  })
  return h("div", {class: "transport"},
    press("reset", "Reset", "Back to the untrained weights"), play,
    press("step", "Step", "One epoch on"), press("reseed", "Reseed", "Train the next seeds"))
}

function scrubber(model, send) {
  const number = h("b", {"aria-label": "Epoch shown"}), remark = h("span")
  const slider = h("input", {type: "range", min: 0, "aria-label": "Epoch"})
  const release = h("button", {class: "link", onclick: () => send("epoch", "")})
  // While the thumb is being moved, the server's answers to its earlier places must not pull it back.
  let touched = -Infinity, timer = null, catchUp
  slider.oninput = () => {
    touched = performance.now()
    timer ??= setTimeout(() => { timer = null; send("epoch", slider.value) }, 40)
    clearTimeout(catchUp)
    catchUp = setTimeout(draw, 1600)
  }
  const draw = () => {
    const clock = model.clock
    slider.max = clock.last
    if (performance.now() - touched > 1500) slider.value = clock.epoch
    setText(number, String(clock.epoch))
    setText(remark, `of ${clock.last}${clock.remark && ` · ${clock.remark}`}`)
    setText(release, clock.finished ? "Back to best" : "Follow")
    release.hidden = !clock.scrubbed
  }
  bind(model, "clock", draw)
  return h("div", {class: "scrubber"}, h("div", {}, h("span", {}, "Epoch"), number, remark, release), slider)
}

/** The built-in data sets as pictures. They are asked for when first shown. */
function dataSets(model, send) {
  const el = h("div", {class: "drawer sets", hidden: true})
  const mark = () => {
    const {value} = model.form.main.find(({name}) => name === "data")
    for (const button of el.children) button.setAttribute("aria-pressed", button.value === value)
  }
  const tile = ([name, summary, pixels]) => {
    const bytes = new Uint8ClampedArray(decode(pixels)), side = Math.sqrt(bytes.length / 4)
    const picture = side ? h("canvas", {width: side, height: side}) : h("i", {"aria-hidden": "true"}, icon(DOWNLOAD))
    if (side) picture.getContext("2d").putImageData(new ImageData(bytes, side), 0, 0)
    return h("button", {class: "quiet", value: name, title: summary, onclick: () => send("data", name)}, picture, name)
  }
  bind(model, "thumbnails", () => { el.replaceChildren(...model.thumbnails.map(tile)); mark() })
  model.on("form", mark)
  el.face = ICONS.tiles
  el.draw = () => el.hidden || model.thumbnails.length || send("press", "thumbnails")
  return el
}

/** Buttons that each unfold a drawer under the bar, one at a time. */
function drawerButtons(drawers) {
  const buttons = Object.entries(drawers).map(([label, drawer]) => {
    const button = drawer.face ? iconButton(label, drawer.face) : h("button", {class: "unfolds"}, label, icon(ICONS.unfold))
    button.setAttribute("aria-expanded", "false")
    button.onclick = () => {
      const open = drawer.hidden
      for (const other of Object.values(drawers)) other.hidden = !(open && other === drawer)
      for (const other of buttons) other.setAttribute("aria-expanded", open && other === button)
      drawer.draw?.()
    }
    drawer.onkeydown = (event) => { if (event.key === "Escape") { button.click(); button.focus() } }
    return button
  })
  return buttons
}

export function render({model}) {
  // Edits are numbered. The answer to an earlier one would undo those made since, so it is not drawn.
  let sent = 0
  const send = (name, text) => {
    if (name !== "epoch") sent = Math.max(sent, model.form.edit) + 1
    model.send_msg([name, text, sent])
  }
  const rows = () => [...model.form.main, ...model.form.more.flatMap(([, some]) => some)]
  const fields = new Map(rows().map((row) => [row.label, field(row, send)]))
  const of = (some) => some.map((row) => fields.get(row.label))

  const editor = laneEditor(send), sets = dataSets(model, send)
  const more = h("div", {class: "drawer more", hidden: true}, model.form.more.map(([title, some]) =>
    h("section", {}, h("h3", {}, title), h("div", {}, of(some)))))
  bind(model, "form", () => {
    if (model.form.edit < sent) return
    for (const row of rows()) fields.get(row.label).update(row)
    editor.update(model.form)
  })

  const find = iconButton("Find the best mix", ICONS.find, () => send("press", "find"), {title: "Find the best mix for these data"})
  const pin = h("button", {title: "Keep this run, to compare it in the Pins tab", onclick: () => send("press", "pin")}, icon(ICONS.pin), "Pin")
  const [pictures, ...drawers] = drawerButtons({"Choose data by picture": sets, "Edit lanes": editor, "More": more})
  const tuner = h("button", {class: "tuner", "aria-expanded": "false", onclick() {
    tuner.ariaExpanded = tuner.ariaExpanded !== "true"
    for (const button of drawers) if (button.ariaExpanded === "true") button.click()
  }}, "Settings", icon(ICONS.unfold))
  return h("div", {},
    h("div", {class: "bar"},
      transport(model, send), scrubber(model, send), of(model.form.main).toSpliced(1, 0, h("div", {class: "beside"}, pictures, find)),
      h("div", {class: "actions"}, pin, tuner, drawers)),
    sets, editor, more)
}
