const FRAME_MS = 40, LOST_MS = 10000, FADE_MS = 500, CHECK_MS = 1000, SILENT_MS = 5000
const PINS_KEY = "lanes.pins"
const ACTIONS = ["pointerdown", "keydown", "input"]

/** Ask for the next frame once this one is painted. A hidden tab paints nothing, and so asks for nothing. */
function runClock(model, view, el) {
  let asked = 0, waiting = false, builtTab
  const ask = () => {
    waiting = false
    asked = performance.now()
    model.send_msg(["frame", null])
  }
  // However slow the browser, no frame is asked for before a new tab is built: it would be lost for good.
  const onceBuilt = (then) => {
    el.building = builtTab !== model.tab && !isBuilt(view)
    if (el.building) return setTimeout(onceBuilt, 10, then)
    builtTab = model.tab
    then()
  }
  // A request is lost if the connection drops and comes back.
  setInterval(() => {
    if (model.frame[1] && !waiting && el.isConnected && !document.hidden && performance.now() - asked > LOST_MS) ask()
  }, LOST_MS)
  bind(model, "frame", () => {
    const [number, busy] = model.frame
    el.dataset.frame = number
    if (busy) el.setAttribute("aria-busy", true)
    else queueMicrotask(() => onceBuilt(() => {
      nameControls(view)
      el.setAttribute("aria-busy", model.frame[1])
    }))
    if (busy && !waiting) {
      waiting = true
      requestAnimationFrame(() => setTimeout(onceBuilt, asked + FRAME_MS - performance.now(), ask))
    }
  })
}

/** Says so when the visitor acts, or a frame is due, and nothing comes back: the plots then only look alive. */
function silenceLine(model, page) {
  const el = h("div", {class: "message error", "aria-live": "assertive", hidden: true},
    "The server is not answering. If it has stopped, start it again and reload: the address holds your settings.")
  let timer = null
  const expectAnswer = () => {
    timer ??= setTimeout(() => {
      if (!model.frame[1]) model.send_msg(["frame", null])  // not every action calls for an answer
      timer = setTimeout(() => { el.hidden = document.hidden || page.building }, SILENT_MS)
    }, CHECK_MS)
  }
  if (model.owns_page) {  // a notebook shows the state of its kernel itself
    for (const type of ACTIONS) page.addEventListener(type, expectAnswer, true)
    model.on("frame", () => {
      clearTimeout(timer)
      timer = null
      el.hidden = true
      if (model.frame[1]) expectAnswer()
    })
  }
  return el
}

function tabs(model) {
  const buttons = new Map()
  const group = ([name, some]) => h("div", {}, h("small", {"aria-hidden": "true"}, name),
    h("div", {role: "tablist", "aria-label": name}, some.map(([key, title, summary]) => {
      buttons.set(key, h("button", {role: "tab", title: summary, onclick: () => model.send_msg(["tab", key])}, title))
      return buttons.get(key)
    })))
  const onkeydown = (event) => {
    const step = {ArrowRight: 1, ArrowLeft: -1}[event.key], all = [...buttons.values()]
    if (step) all.at((all.indexOf(event.target) + step) % all.length).focus()
  }
  const el = h("nav", {"aria-label": "Views", onkeydown}, model.tabs.map(group))
  bind(model, "tab", () => buttons.forEach((button, key) => button.setAttribute("aria-selected", key === model.tab)))
  return el
}

/** A tab opens at its top, where its controls are. Back returns to the place from which it was left. */
function scrollWithTabs(model, el) {
  const places = new Map()
  let returning = false
  for (const type of ACTIONS) el.addEventListener(type, () => { places.set(model.tab, scrollY); returning = false }, true)
  addEventListener("popstate", () => { returning = model.owns_page })
  model.on("tab", () => requestAnimationFrame(() => {
    if (returning) scrollTo(0, places.get(model.tab) ?? 0)
    else if (el.getBoundingClientRect().top < 0) el.scrollIntoView()
  }))
}

function messageLine(model) {
  const words = h("span")
  const dismiss = h("button", {class: "quiet", "aria-label": "Dismiss", onclick: () => model.send_msg(["dismiss", null])}, icon(CROSS))
  const el = h("div", {role: "alert"}, words, dismiss)
  bind(model, "message", () => {
    const [level, text] = model.message
    el.className = `message ${level}`
    el.hidden = !text
    setText(words, text)
  })
  return el
}

/** What Back undoes: a change of tab or of training, but no scrubbing, and no control of a view's own. */
function step(query) {
  return [...new URLSearchParams(query)].filter(([name]) => !/^(epoch|run|pace)$|\./.test(name)).join()
}

/** Keep the address in step with the state. Browsers refuse rapid changes. */
function followAddress(model) {
  // Only what the visitor did is a step. The page's tidying of a link it was given would trap Back.
  let timer, acted = false
  for (const type of ACTIONS) addEventListener(type, () => { acted = true }, true)
  bind(model, "query", () => {
    clearTimeout(timer)
    timer = setTimeout(() => {
      const moved = acted && step(model.query) !== step(location.search)
      history[moved ? "pushState" : "replaceState"](null, "", `?${model.query}`)
    }, 150)
  })
  addEventListener("popstate", () => {
    acted = false
    model.send_msg(["link", location.search])
  })
}

/** The address cannot tell the visitor's own pins from a link's, so this browser tab remembers which they are. */
function keepOwnPins(model) {
  try {
    const kept = sessionStorage.getItem(PINS_KEY)
    if (kept) model.send_msg(["pins", kept])
    model.on("own_pins", () => sessionStorage.setItem(PINS_KEY, model.own_pins))
  } catch {}  // the browser may forbid storage
}

function copyLink(model) {
  return copyButton("Copy link", () => `${model.owns_page ? location.origin + location.pathname : ""}?${model.query}`)
}

function downloads(model) {
  const item = ([what, label]) => h("button", {onclick: () => model.send_msg(["download", what])}, label)
  model.on("msg:custom", ({name, base64}) => save(name, decode(base64)))
  const items = h("div")
  bind(model, "downloads", () => items.replaceChildren(...model.downloads.length ? model.downloads.map(item)
    : [h("button", {disabled: true}, "No model yet: open Train")]))
  return menu("Download the run", ["Download", icon(DOWNLOAD)], items)
}

function help(model) {
  const sections = model.glossary.map(([title, words]) => h("section", {}, h("h2", {}, title),
    h("dl", {}, words.flatMap(([word, meaning]) => [h("dt", {}, word), h("dd", {}, meaning)]))))
  const close = h("button", {class: "quiet", "aria-label": "Close help", onclick: () => dialog.close()}, icon(CROSS))
  const dialog = h("dialog", {"aria-label": "Help", closedby: "any"}, close, h("div", {}, sections))
  return [h("button", {class: "quiet", onclick: () => dialog.showModal()}, "Help"), dialog]
}

export function render({model, view}) {
  view.el.setAttribute("data-lm-suppress-shortcuts", "true")  // or JupyterLab takes the keys for its own
  const summary = h("p"), status = h("p", {role: "status"}), note = h("p", {role: "note"})
  const caption = h("div", {class: "caption"})
  const controls = h("section", {class: "controls", "aria-label": "Training"}, model.get_child("controls"))
  const brand = h("h1", {}, h("span", {class: "logo"}, h("i"), h("i"), h("i")), "lanes")
  const el = h("div", {class: "page"},
    h("header", {}, brand, tabs(model), help(model), copyLink(model), downloads(model)),
    controls,
    h("main", {}, caption, note, model.get_child("body")),
    model.get_child("dialog"))
  caption.append(messageLine(model), silenceLine(model, el), summary, status)
  el.append(tapToPoint(el))
  bind(model, ["summary", "status", "note", "has_controls"], () => {
    setText(status, model.status)
    status.hidden = !model.has_controls
    setText(note, model.note)
    note.hidden = !(model.has_controls && model.note)
    setText(summary, model.summary)
    controls.hidden = !model.has_controls
  })
  // Fading costs a repaint, and most answers are here before anyone could misread the old plots.
  let fading
  bind(model, "outdated", () => {
    clearTimeout(fading)
    if (model.outdated) fading = setTimeout(() => el.classList.add("outdated"), FADE_MS)
    else el.classList.remove("outdated")
  })
  if (model.owns_page) {
    el.classList.add("whole")
    fitScreen()
    followAddress(model)
    keepOwnPins(model)
    skipCssLookups()
    addEventListener("pagehide", () => model.send_msg(["close", null]))
    addEventListener("pageshow", (event) => event.persisted && location.reload())
  } else {
    // A notebook swallows Enter, so a field would keep its text until the focus left it.
    el.addEventListener("keyup", (event) => {
      const [input] = event.composedPath()
      if (event.key === "Enter" && input.localName === "input") { input.blur(); input.focus() }
    })
  }
  scrollWithTabs(model, el)
  spareLayouts(view)
  spareRestyling()
  spareEarlyLegends()
  scrollOverPlots()
  narrowToolbars()
  runClock(model, view, el)
  return el
}
