const DERIVED = {squares: "x²", products: "x·x", sines: "sin x"}

function strip(model) {
  const el = h("div", {class: "strip"})
  bind(model, "strip", () => {
    const {names = [], grows, shrinks, inputs = [], sliced, targets = [], target, derived = [], activations} = model.strip
    const pickers = names.map((name, i) =>
      activationPicker(activations, name, `Activation ${i + 1}`, (chosen) =>
        model.send_msg(chosen === ASSESS ? ["assess", name] : ["activation", i, chosen]), null, [ASSESS]))
    const axes = inputs.length ? ["across", "up"].map((way, i) => {
      const select = h("select", {"aria-label": `Input ${way}`, "data-key": way})
      fillSelect(select, [["", "automatic"], ...inputs.map((name) => [name, name])]).value = sliced[i] ?? ""
      select.onchange = ({target: {value}}) => {
        const other = [sliced[1 - i], ...inputs].find((name) => name && name !== value)
        model.send_msg(["slice", !value ? [] : i ? [other, value] : [value, other]])
      }
      return select
    }) : []
    const shown = h("select", {"aria-label": "Target shown", "data-key": "target", onchange: (event) => model.send_msg(["target", event.target.value])})
    fillSelect(shown, targets.map((name) => [name, name])).value = target
    rebuild(el, pickers,
      grows && iconButton("Add an activation", PLUS, () => model.send_msg(["add", names.length])),
      shrinks && iconButton("Remove the last activation", "M5 12h14", () => model.send_msg(["activation", names.length - 1, null])),
      derived.length && h("span", {class: "slice", role: "group", "aria-label": "Derived inputs"}, "Add",
        derived.map(([kind, title, on]) => h("button", {
          "aria-label": kind, "aria-pressed": String(on), title, onclick: () => model.send_msg(["derived", kind, !on]),
        }, DERIVED[kind]))),
      axes.length && h("span", {class: "slice"}, "Slice", axes),
      targets.length && h("span", {class: "slice"}, "Target", shown))
  })
  return el
}

const short = (value) => Number(value.toPrecision(3))

function laneButton(model, lane, band) {
  const [name, colour, units] = model.plan.lanes[lane]
  const place = `left: ${band.x}px; top: ${band.y}px; width: ${band.width}px; height: ${band.height}px`
  const count = band.shown < units ? `${band.shown} of ${units} shown` : ""
  return h("button", {
    class: "lane", role: "switch", "aria-label": `Lane ${name}`, "data-key": lane,
    style: `${place}; --colour: ${colour}`, onclick: () => model.send_msg(["toggle", lane]),
  }, band.head > 13 && h("span", {}, h("i"), h("b", {}, name), band.width > 150 && h("small", {}, count)))
}

export function render({model}) {
  const canvas = h("canvas"), lanes = h("div"), scratch = h("canvas"), key = h("span")
  const zoomed = h("canvas", {width: 132, height: 132}), caption = h("p")
  const zoom = h("div", {class: "zoom", hidden: true}, zoomed, caption)
  const stage = h("div", {class: "stage"}, lanes, canvas, zoom)
  const editor = weightEditor(model, () => repaint())
  const editing = h("button", {class: "quiet", "aria-pressed": "false", onclick() {
    editor.hidden = !editor.hidden
    editing.setAttribute("aria-pressed", lanes.inert = !editor.hidden)
    if (!editor.hidden) model.send_msg(["pause"])
    repaint()
  }}, "Edit weights")
  let layout, arrangedFor, shades, extremes, edges, pending = false

  const paint = () => {
    pending = false
    const {plan, lanes_off: off} = model, width = stage.clientWidth, height = stage.clientHeight
    stage.style.visibility = plan.layers ? "visible" : "hidden"
    if (!plan.layers || !width || model.paint.edges?.length !== plan.layers.length + 1) return
    if (arrangedFor?.plan !== plan || arrangedFor.width !== width || arrangedFor.height !== height) {
      arrangedFor = {plan, width, height}
      layout = arrange(plan, width, height)
      rebuild(lanes, layout.bands.map((band, lane) => laneButton(model, lane, band)))
      Object.assign(scratch, {height: plan.shape[0], width: plan.shape[1]})
      setText(key, plan.images ? "Squares: what excites a unit" : "Squares: each unit's output")
    }
    const {strengths} = model.paint, presence = (lane) => off.includes(lane) ? 0 : strengths[lane] ?? 1
    lanes.childNodes.forEach((button, lane) => {
      const left = strengths[lane] ?? 1, name = button.querySelector("b")
      button.setAttribute("aria-checked", !off.includes(lane))
      button.style.setProperty("--left", left)
      if (name) name.dataset.fade = left === 1 ? "" : left ? ` · ${Math.round(100 * left)} %` : " · gone"
    })
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio})
    const ctx = canvas.getContext("2d"), {tiles} = layout
    ctx.scale(devicePixelRatio, devicePixelRatio)
    shades = decode(model.paint.shades)
    extremes = new Float32Array(decode(model.paint.extremes).buffer)
    edges = model.paint.edges.map((text) => new Float32Array(decode(text).buffer))
    edges.forEach((weights, i) => paintEdges(ctx, tiles[i], tiles[i + 1], weights, off, presence))
    for (const tile of tiles.flat()) {
      ctx.globalAlpha = 0.25 + 0.75 * presence(tile.lane)
      paintMap(ctx, tile, shades, plan.shape, scratch, tile.x - tile.size / 2, tile.y - tile.size / 2, tile.size)
      if (tile.caption) paintCaption(ctx, tile, width)
    }
    if (!editor.hidden) editor.follow(ctx, tiles, edges)
  }
  const repaint = () => {
    if (!pending) requestAnimationFrame(paint)
    pending = true
  }
  model.on(["plan", "paint", "lanes_off", "strip"], repaint)
  new ResizeObserver(repaint).observe(stage)

  stage.onclick = ({clientX, clientY, pointerType}) => {
    const box = stage.getBoundingClientRect(), reach = pointerType === "touch" ? 12 : 4
    const edge = !editor.hidden && edges && edgeAt(layout.tiles, edges, clientX - box.left, clientY - box.top, reach)
    if (edge) editor.pick(edge)
  }
  // A finger never leaves, so what it has pointed at goes by itself, or with the next touch anywhere.
  let fading
  const hideZoom = () => { zoom.hidden = true }
  stage.onpointerleave = hideZoom
  addEventListener("pointerdown", hideZoom, true)
  stage.onpointermove = ({clientX, clientY, pointerType}) => {
    clearTimeout(fading)
    if (pointerType !== "mouse") fading = setTimeout(hideZoom, 4000)
    const box = stage.getBoundingClientRect(), x = clientX - box.left, y = clientY - box.top
    const tile = layout?.tiles.flat().find((t) => Math.max(Math.abs(t.x - x), Math.abs(t.y - y)) <= t.size / 2 + 1)
    const edge = !tile && edges && edgeAt(layout.tiles, edges, x, y, 3), spot = tile ?? {x, y, size: 12}
    zoom.hidden = !tile && !edge
    zoomed.hidden = !tile
    if (tile) {
      const [low, high] = [...extremes.subarray(2 * tile.number, 2 * tile.number + 2)].map(short)
      paintMap(zoomed.getContext("2d"), tile, shades, arrangedFor.plan.shape, scratch, 0, 0, 132)
      setText(caption, arrangedFor.plan.images ? tile.label : `${tile.label}\nfrom ${low} to ${high}`)
    } else if (edge) {
      const what = arrangedFor.plan.images && edge.source.caption ? "Norm of the weights" : "Weight"
      setText(caption, `${what} ${short(edge.weight)}\nfrom ${edge.source.label}\nto ${edge.target.label}`)
    }
    zoom.style.left = `${x > box.width / 2 ? spot.x - spot.size / 2 - 154 : spot.x + spot.size / 2 + 8}px`
    zoom.style.top = `${Math.max(0, Math.min(box.height - zoom.offsetHeight, y - zoom.offsetHeight / 2))}px`
  }

  const line = (colour, text) => h("span", {}, h("i", {style: `background: ${colour}`}), text)
  const legend = h("div", {class: "legend"}, key, line(POSITIVE, "positive"), line(NEGATIVE, "negative"), editing)
  return h("div", {class: "all"}, strip(model), stage, editor, legend)
}
