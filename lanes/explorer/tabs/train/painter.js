// Where each part of the network diagram goes, and how it is painted.

const POSITIVE = "#44607c", NEGATIVE = "#d9a21b", PLAIN = "#2b3a4a"
const LANE_HEAD = 20, LANE_FOOT = 5, LANE_GAP = 6, LARGEST_TILE = 44

/** Columns of tiles from the inputs to the outputs, and a band for each lane. */
function arrange(plan, width, height) {
  const longest = Math.max(...plan.inputs.map((name) => name.length))
  const left = longest > 6 ? 36 : 24, right = 30, count = plan.layers.length
  const pitch = (width - left - right) / (count + 1), across = (column) => left + pitch * column
  const roomy = Math.max(3, Math.min(LARGEST_TILE, pitch * 0.45))
  const columns = plan.layers.map(() => []), bands = []

  for (const module of new Set(plan.layers.map((layer) => layer.module))) {
    const layers = plan.layers.flatMap((layer, i) => layer.module === module ? [i] : [])
    const lanes = [...new Set(plan.layers[layers[0]].units.map(([lane]) => lane))]
    const unitsOf = (i, lane) => plan.layers[i].units.filter((unit) => unit[0] === lane)
    const rows = lanes.map((lane) => Math.max(...layers.map((i) => unitsOf(i, lane).length)))
    const trim = Math.min(1, height * 0.5 / (lanes.length * (LANE_HEAD + LANE_FOOT + LANE_GAP)))
    const [head, foot, gap] = [LANE_HEAD, LANE_FOOT, LANE_GAP].map((length) => length * trim)
    const frames = lanes.length * (head + foot + gap) - gap, all = rows.reduce((a, b) => a + b)
    const row = Math.min(LARGEST_TILE * 1.6, (height - frames) / all)
    const size = Math.max(1, Math.min(roomy, row - Math.min(4, row * 0.14)))
    const margin = Math.min(pitch * 0.5 - 3, Math.max(size / 2 + 22, layers.length > 1 ? 0 : 56))
    let top = (height - frames - row * all) / 2
    lanes.forEach((lane, l) => {
      const x = across(layers[0] + 1) - margin, tall = head + rows[l] * row + foot
      bands[lane] = {x, y: top, width: across(layers.at(-1) + 1) + margin - x, height: tall, head, shown: rows[l]}
      for (const i of layers) {
        const units = unitsOf(i, lane), first = top + head + (rows[l] - units.length + 1) * row / 2
        units.forEach(([, colour, name, unit], u) => columns[i].push({
          x: across(i + 1), y: first + u * row, size, colour, lane, unit, last: plan.layers[i].last,
          label: `${name}, layer ${i + 1}, unit ${unit + 1}`,
        }))
      }
      top += tall + gap
    })
  }

  const ends = (names, more, column) => {
    const row = Math.min(LARGEST_TILE * 2, (height - (more ? 32 : 0)) / names.length)
    const size = Math.max(4, Math.min(column ? 50 : 36, roomy * 1.3, row - 16))
    return names.map((label, i) => ({
      x: across(column), y: height / 2 + (i - (names.length - 1) / 2) * row - 6, size, colour: PLAIN, label,
      unit: column ? i : plan.sources[i], caption: plan.captions[i + (column ? plan.inputs.length : 0)],
      more: i === names.length - 1 && more,
    }))
  }
  const tiles = [ends(plan.inputs, plan.more_inputs, 0), ...columns, ends(plan.outputs, plan.more_outputs, count + 1)]
  tiles.flat().forEach((tile, number) => { tile.number = number })
  return {tiles, bands}
}

/** A unit's map from white, where it is least, to its colour. With one input it is a curve. */
function paintMap(ctx, tile, shades, [rows, across], scratch, x, y, size) {
  const values = shades.subarray(tile.number * rows * across, (tile.number + 1) * rows * across)
  if (rows === 1) {
    ctx.fillStyle = "white"
    ctx.fillRect(x, y, size, size)
    ctx.beginPath()
    values.forEach((value, i) => ctx.lineTo(x + size * (i + 0.5) / across, y + size * (0.88 - 0.76 * value / 255)))
    Object.assign(ctx, {strokeStyle: tile.colour, lineWidth: Math.min(2, size / 14)})
    ctx.stroke()
  } else {
    const tint = [1, 3, 5].map((i) => 1 - parseInt(tile.colour.slice(i, i + 2), 16) / 255)
    const image = new ImageData(across, rows)
    for (let i = 0; i < values.length; i++) {
      const at = 4 * ((rows - 1 - Math.floor(i / across)) * across + i % across)
      for (let c = 0; c < 3; c++) image.data[at + c] = 255 - values[i] * tint[c]
      image.data[at + 3] = 255
    }
    scratch.getContext("2d").putImageData(image, 0, 0)
    ctx.drawImage(scratch, x, y, size, size)
  }
  Object.assign(ctx, {strokeStyle: tile.colour, lineWidth: size < 8 ? 0.5 : 1})
  ctx.strokeRect(x, y, size, size)
}

const heaviest = (weights) => weights.reduce((most, w) => Math.abs(w) > most ? Math.abs(w) : most, 0)

function traceEdge(path, source, target) {
  const from = source.x + source.size / 2, to = target.x - target.size / 2, middle = (from + to) / 2
  path.moveTo(from, source.y)
  path.bezierCurveTo(middle, source.y, middle, target.y, to, target.y)
  return path
}

/** Edges of like weight share one path, since a stroke costs more than a curve. */
function paintEdges(ctx, sources, targets, weights, off, presence) {
  const paths = new Map(), crowd = Math.min(1, 11 / Math.sqrt(weights.reduce((n, w) => n + Number.isFinite(w), 1)))
  const largest = heaviest(weights)
  targets.forEach((target, t) => sources.forEach((source, s) => {
    const level = Math.round(weights[t * sources.length + s] / largest * 10)
    if (!level || (source.last && off.includes(source.lane))) return
    const key = level + 100 * Math.round(8 * (1 - presence(target.lane)))
    if (!paths.has(key)) paths.set(key, new Path2D())
    traceEdge(paths.get(key), source, target)
  }))
  for (const [key, path] of paths) {
    const faded = Math.round(key / 100), level = key - 100 * faded, strength = Math.abs(level) / 10
    ctx.strokeStyle = level > 0 ? POSITIVE : NEGATIVE
    ctx.lineWidth = 0.4 + 2.8 * strength * crowd
    ctx.globalAlpha = (0.1 + 0.7 * strength) * Math.sqrt(crowd) * (1 - faded / 10)
    ctx.stroke(path)
  }
  ctx.globalAlpha = 1
}

/** The edge that passes within a few pixels of a point; of several, the heaviest, which is the one seen. */
function edgeAt(tiles, edges, x, y, reach) {
  const layer = edges.findIndex((_, i) => tiles[i][0].x < x && x < tiles[i + 1][0].x)
  if (layer < 0) return null
  const [sources, targets] = tiles.slice(layer), from = sources[0].x + sources[0].size / 2
  const across = (x - from) / (targets[0].x - targets[0].size / 2 - from)
  let t = 0.5  // the parameter of `paintEdges`' curve there, by bisection
  for (let step = 0.25; step > 1e-3; step /= 2) t += 1.5 * t * (1 - t) + t ** 3 < across ? step : -step
  const faintest = heaviest(edges[layer]) / 20  // lighter ones are not drawn
  let found = null
  targets.forEach((target, row) => sources.forEach((source, column) => {
    const weight = edges[layer][row * sources.length + column]
    const near = Math.abs(source.y + (target.y - source.y) * t * t * (3 - 2 * t) - y) < reach
    if (near && Math.abs(weight) > Math.abs(found?.weight ?? faintest)) found = {source, target, weight}
  }))
  return found
}

function paintCaption(ctx, tile, width) {
  const write = (text, y) => {
    const half = ctx.measureText(text).width / 2
    ctx.fillText(text, Math.max(half, Math.min(width - half, tile.x)), y)
  }
  Object.assign(ctx, {fillStyle: "#1d2733", textAlign: "center", font: "11px Helvetica, Arial, sans-serif"})
  write(tile.caption, tile.y + tile.size / 2 + 12)
  if (tile.more) write(`+${tile.more} more`, tile.y + tile.size / 2 + 27)
}
