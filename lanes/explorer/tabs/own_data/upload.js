const CHUNK = 1 << 21  // a server drops the connection when one message is too large

function encode(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "")
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(blob)
  })
}

export function render({model}) {
  let file = null, number = 0
  const state = h("span", {class: "muted"})

  // The server asks for each piece, so it refuses a large file before any of it is sent.
  function offer(chosen) {
    if (!chosen) return
    file = chosen
    model.send_msg({number: ++number, name: file.name, size: file.size})
  }
  model.on("msg:custom", async (wanted) => {
    if (wanted.number !== number) return
    setText(state, `Sending ${file.name}: ${Math.round(100 * wanted.offset / file.size)} %`)
    try {
      model.send_msg({number, base64: await encode(file.slice(wanted.offset, wanted.offset + CHUNK))})
    } catch {
      setText(state, `${file.name} could not be read.`)
    }
  })

  const input = h("input", {type: "file", hidden: true, onchange() { offer(input.files[0]); input.value = "" }})
  const el = h("div", {class: "drop"}, h("button", {onclick: () => input.click()}, "Choose a file"), state, input)
  el.addEventListener("dragover", (event) => { event.preventDefault(); el.classList.add("over") })
  el.addEventListener("dragleave", () => el.classList.remove("over"))
  el.addEventListener("drop", (event) => {
    event.preventDefault()
    el.classList.remove("over")
    offer(event.dataTransfer.files[0])
  })
  bind(model, ["caption", "received"], () => setText(state, model.caption))
  return el
}
