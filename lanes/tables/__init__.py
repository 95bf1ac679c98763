"""A user's file or DataFrame in, named columns and notes out. Nothing here knows of networks."""
