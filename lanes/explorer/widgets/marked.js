/** The text as nodes, with the word or sign at `position` marked. */
function marked(text, position) {
  if (position == null) return []
  const letters = [...text], rest = letters.slice(position).join("")
  const word = rest.match(/^([\p{L}\p{N}_.]+|.)/su)?.[0] ?? " "
  return [letters.slice(0, position).join(""), h("mark", {}, word), rest.slice(word.length)]
}
