// A finger cannot hover, so a tap shows what pointing would.

const TIP_MS = 4000

/** Without this a phone lays the page out as a desktop, and shrinks it. */
function fitScreen() {
  if (!document.querySelector("meta[name=viewport]"))
    document.head.append(h("meta", {name: "viewport", content: "width=device-width, initial-scale=1"}))
}

/** Plots and the network are told that the pointer has moved there. A label or a cell shows its hint. */
function tapToPoint(page) {
  const tip = h("p", {class: "tip", hidden: true})
  let timer
  page.addEventListener("click", (event) => {
    if (event.pointerType !== "touch") return
    const path = event.composedPath(), {clientX, clientY} = event
    path[0].dispatchEvent(new PointerEvent("pointermove", {clientX, clientY, isPrimary: true, bubbles: true, composed: true}))
    const hinted = path.find((el) => el.matches?.("[title]:not([title='']), button, select, input, summary, a"))
    if (!hinted || hinted.matches("button, select, input, summary, a")) return
    event.preventDefault()  // a label would open its field's keyboard over the hint
    setText(tip, hinted.title)
    tip.hidden = false
    tip.style.top = `${Math.min(clientY + 24, innerHeight - tip.offsetHeight)}px`
    clearTimeout(timer)
    timer = setTimeout(() => { tip.hidden = true }, TIP_MS)
  }, true)
  page.addEventListener("pointerdown", () => { tip.hidden = true }, true)
  return tip
}
