"""What figures are built from: the style, a legend, bars, a matrix, tiles and axes over a model's inputs."""
