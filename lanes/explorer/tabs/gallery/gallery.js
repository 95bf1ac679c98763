export function render({model}) {
  const exhibit = ({title, source, notice, query, picture}) => {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return
      event.preventDefault()
      model.send_msg(query)
    }
    return h("a", {href: `?${query}`, onclick}, h("img", {src: picture, alt: ""}), h("h3", {}, title, h("small", {}, source)), h("p", {}, notice))
  }
  return h("div", {}, model.sections.map(([title, some]) => h("section", {}, h("h2", {}, title), h("div", {}, some.map(exhibit)))))
}
