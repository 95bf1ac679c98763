"""The tabs of the page, each with its own state, scripts and styles. `catalogue` lists them."""
