/** A line under the network in which one weight is typed. `pick` chooses it by its two tiles. */
function weightEditor(model, repaint) {
  const to = h("select", {"aria-label": "Weight to"}), from = h("select", {"aria-label": "Weight from"})
  const value = textInput({"aria-label": "Weight", inputmode: "text"})
  const undo = h("button", {onclick: () => model.send_msg(["unedit"])}, "Undo edits")
  const el = h("div", {class: "editor", hidden: true}, from, "→", to, value, undo)
  let edges = [], chosen = null, listed

  const choose = (target, source) => {
    const into = edges.filter((edge) => edge.target.number === target)
    chosen = into.find((edge) => edge.source.number === source) ?? into[0] ?? edges.at(-1)
    if (!chosen) return
    const sources = edges.filter((edge) => edge.target === chosen.target).map(({source}) => [source.number, source.label])
    if (listed !== JSON.stringify(sources)) fillSelect(from, sources)
    listed = JSON.stringify(sources)
    to.value = chosen.target.number
    from.value = chosen.source.number
    showValue(value, String(Number(chosen.weight.toPrecision(4))))
  }
  to.onchange = from.onchange = () => { choose(Number(to.value), Number(from.value)); repaint() }
  value.onchange = () => model.send_msg(["weight", chosen.layer, chosen.target.unit, chosen.source.unit, value.value])

  return Object.assign(el, {
    pick({target, source}) { choose(target.number, source.number); repaint() },
    /** Take in the weights drawn, and ring the one chosen. An image's pixels have no edges of their own. */
    follow(ctx, tiles, weights) {
      undo.disabled = !model.strip.edited
      edges = weights.flatMap((some, layer) => tiles[layer + 1].flatMap((target, t) => tiles[layer].map((source, s) =>
        ({layer, source, target, weight: some[t * tiles[layer].length + s]}))))
        .filter((edge) => !Number.isNaN(edge.weight) && edge.source.unit != null)
      const targets = [...new Set(edges.map((edge) => edge.target))].map((tile) => [tile.number, tile.label])
      if (to.listed !== JSON.stringify(targets)) fillSelect(to, targets)
      to.listed = JSON.stringify(targets)
      choose(chosen?.target.number, chosen?.source.number)
      if (!chosen) return
      Object.assign(ctx, {globalAlpha: 1, strokeStyle: "#d6249f", lineWidth: 3})
      ctx.stroke(traceEdge(new Path2D(), chosen.source, chosen.target))
    },
  })
}
