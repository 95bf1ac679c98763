const BOX = {left: 52, right: 550, top: 22, bottom: 216}

/** About five round numbers from `low` to `high`. */
function ticks(low, high) {
  const rough = (high - low) / 6, power = 10 ** Math.floor(Math.log10(rough))
  const step = power * [1, 2, 5, 10].find((lead) => lead * power >= rough), first = Math.ceil(low / step)
  return Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => Number(((first + i) * step).toPrecision(4)))
}

/** Value and slope on common axes. `fault` is an input at which the function now typed fails. */
function chart({inputs, value, slope, colour}, fault) {
  const [from, to] = [inputs[0], inputs.at(-1)]
  // The slope may be cut off: one spike of it should not flatten the rest.
  const size = Math.max(...value.map(Math.abs), 1e-9), all = [0, ...value, ...slope.filter((s) => Math.abs(s) <= 10 * size)]
  const low = Math.min(...all), high = Math.max(...all, low + 1e-9)
  const x = (z) => BOX.left + (z - from) / (to - from) * (BOX.right - BOX.left)
  const y = (v) => Math.max(BOX.top - 4, Math.min(BOX.bottom + 4, BOX.bottom - (v - low) / (high - low) * (BOX.bottom - BOX.top)))
  const line = (name, values) => h("path", {class: name, d: `M${values.map((v, i) => `${x(inputs[i])},${y(v)}`).join(" ")}`})
  const label = (at, height, anchor, text) => h("text", {x: at, y: height, "text-anchor": anchor}, String(text).replace(/^-/, "−"))
  const rule = (tick, d) => h("path", {class: tick ? "grid" : "axis", d})
  const upright = (z) => `M${x(z)},${BOX.top}V${BOX.bottom}`
  return h("svg", {viewBox: "0 0 560 250", role: "img", "aria-label": "Value and slope", style: `--colour: ${colour}`},
    ticks(from, to).flatMap((z) => [rule(z, upright(z)), label(x(z), BOX.bottom + 16, "middle", z)]),
    ticks(low, high).flatMap((v) => [rule(v, `M${BOX.left},${y(v)}H${BOX.right}`),
      label(BOX.left - 6, y(v) + 4, "end", Math.abs(v) >= 1e5 ? v.toExponential() : v)]),
    label(x(0), 248, "middle", "z, the unit's input"),
    h("path", {class: "value", d: "M52,8h22"}), label(80, 12, "start", "value"),
    h("path", {class: "slope", d: "M130,8h22"}), label(158, 12, "start", "slope"),
    line("slope", slope), line("value", value),
    fault != null && from <= fault && fault <= to && h("path", {class: "fault", d: upright(fault)}))
}

export function render({model}) {
  const input = h("textarea", {"aria-label": "Definition", rows: 2, maxlength: 1000, spellcheck: "false", autocapitalize: "off"})
  const marks = h("div", {class: "marks", "aria-hidden": "true"}), plot = h("div", {class: "plot"})
  const verdict = h("p", {class: "verdict", "aria-live": "polite"})
  let sent = 0, shown, sound = null
  const send = (action) => model.send_msg([action, input.value.replaceAll("\n", " "), ++sent])
  const dialog = h("dialog", {"aria-label": "Your own activation"},
    h("h2", {}, "Your own activation"),
    h("div", {class: "entry"}, marks, input), verdict, plot,
    h("p", {class: "muted"}, `Write Name = a formula in z. Any other name is a parameter: give its start after a comma. There are + − * / ^, pi, e and ${model.functions}.`),
    h("footer", {},
      h("button", {onclick: () => dialog.close()}, "Cancel"),
      h("button", {title: "Compare it with the usual activations", onclick: () => send("assess")}, "Assess it"),
      h("button", {class: "primary", onclick: () => send("use")}, "Use it")))

  // One text is on its way at a time, so that quick typing cannot queue work up.
  input.oninput = () => {
    marks.replaceChildren()
    if ((model.outcome.number ?? 0) === sent) send("preview")
  }
  input.onscroll = () => { marks.scrollTop = input.scrollTop }
  input.onkeydown = (event) => { if (event.key === "Enter") { event.preventDefault(); send("use") } }
  model.on("outcome", () => {
    const {number, text, mistake, position, z, remark} = model.outcome
    if (number !== sent) return
    if (text !== input.value.replaceAll("\n", " ")) send("preview")
    else marks.replaceChildren(...marked(input.value, position))
    if (!mistake) sound = model.outcome
    dialog.classList.toggle("mistaken", !!mistake)
    input.setAttribute("aria-invalid", !!mistake)
    setText(verdict, mistake ?? remark)
    plot.replaceChildren(sound ? chart(sound, z) : "")
  })
  model.on("opened", () => {
    const {number, text} = model.opened
    if (!number) return dialog.close()
    if (shown === number) return
    shown = number
    input.value = text
    marks.replaceChildren()
    dialog.showModal()
    input.select()
    send("preview")
  })
  return dialog
}
