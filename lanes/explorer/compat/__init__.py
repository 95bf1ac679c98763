"""All that leans on the internals of Panel, Bokeh or jupyter_bokeh. Look here before raising their bounds."""
