// What leans on the internals of BokehJS.

/** Bokeh builds a new tab's widgets over several turns. Changing one meanwhile throws, and loses the rest of the frame. */
function isBuilt(view) {
  const children = view.child_views ?? []
  return children.length === (view.child_models ?? []).length && children.every((child) => child.el.parentNode && isBuilt(child))
}

/** Bokeh asks CSS for every colour and font each time it paints, which nearly doubles the time. We set none. */
function skipCssLookups() {
  const visuals = Bokeh.require("core/visuals/visual").VisualProperties?.prototype
  if (visuals?._get_css_value) visuals._get_css_value = () => ""
}

/** Bokeh writes a plot's style sheets anew at each layout, and the browser then restyles it though nothing has changed. */
function spareRestyling() {
  Bokeh.require("core/dom").InlineStyleSheet.prototype._update = function(css) { setText(this.el, css) }
}

/** A legend may be painted before its glyph has the new rows. Bokeh then throws, though the next paint is right. */
function spareEarlyLegends() {
  const renderer = Bokeh.require("models/renderers/glyph_renderer").GlyphRendererView.prototype, draw = renderer.draw_legend
  if (draw.name === "spared") return
  renderer.draw_legend = function spared(...given) {
    try { draw.apply(this, given) } catch (error) { if (!(error instanceof RangeError)) throw error }
  }
}

/** A slider's handle and a checkbox have no name for screen readers, and a checkbox's label cannot be pressed. */
function nameControls(view) {
  for (const child of view.child_views ?? []) nameControls(child)
  view.checkbox_el?.setAttribute("aria-label", view.model.label)
  if (view.checkbox_el) view.label_el.onclick = () => view.checkbox_el.click()
  view.slider_el?.querySelector(".noUi-handle")?.setAttribute("aria-label", view.model.title)
}

/** A plot with a pan tool takes every swipe, so that a finger could not scroll past it. */
function scrollOverPlots() {
  Bokeh.require("models/plots/plot_canvas").PlotView.prototype._update_touch_action = function() {
    this.canvas.touch_action.replace(".bk-events { touch-action: pan-y pinch-zoom; }")
  }
}

/** A toolbar within a plot is a band across it, which hides what lies there and takes its clicks. Keep to the buttons. */
function narrowToolbars() {
  const panel = Bokeh.require("models/annotations/toolbar_panel").ToolbarPanelView.prototype, render = panel.render
  if (render.name === "narrowed") return
  panel.render = function narrowed() {
    render.call(this)
    this.el.style.pointerEvents = "none"
    this.shadow_el.append(h("style", {}, `.bk-inner { background: none !important; pointer-events: none; }`))
    this.toolbar_view.shadow_el.append(h("style", {}, ":host > * { pointer-events: auto; background-color: white; }"))
  }
}

/** A figure, given as JSON, rendered off screen. */
async function asSvg(figure) {
  const stage = h("div", {style: "position: fixed; left: -9999px; top: 0; width: 720px"})
  document.body.append(stage)
  const [view] = (await Bokeh.embed.embed_item(JSON.parse(figure), stage)).roots
  const plots = (each) => each.frame ? [each] : (each.child_views ?? []).flatMap(plots)
  // A legend beside a plot is measured after Bokeh calls itself finished, so lay out until all is still.
  for (let frames = null, before = ""; frames !== before;) {
    do await new Promise((resolve) => setTimeout(resolve, 30)); while (!view.has_finished())
    for (const each of plots(view)) each.invalidate_layout()
    await view.ready
    before = frames
    frames = plots(view).map((each) => each.frame.bbox.toString()).join()
  }
  const svg = view.export("svg").ctx.get_serialized_svg(true)
  view.remove()
  stage.remove()
  return svg
}

/** For a view that follows its own size: a change within it need not lay out all others, nor one outside lay out it. */
function isolateLayout(view) {
  Object.defineProperty(view, "is_managed", {value: false, configurable: true})
  view.isolated = true
}

/** Whenever one view is shown, hidden or resized, Bokeh restyles and measures all of them. Leave out the isolated ones,
 * and those that are hidden, as all tabs but one are. Showing a view lays it out. */
function spareLayouts(page) {
  page.sparing = true
  const views = Bokeh.require("models/layouts/layout_dom").LayoutDOMView.prototype
  const all = Object.getOwnPropertyDescriptor(views, "layoutable_views").get
  if (all.name === "spared") return
  Object.defineProperty(views, "layoutable_views", {get: function spared() {
    return all.call(this).filter((child) => !this.root.sparing || (child.model.visible && !child.isolated))
  }})
}
