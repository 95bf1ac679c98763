// The forward and the backward pass. A task is one quad of samples of 1, 2 or 4 units: its tile.
// A unit's values are followed, each `args.region` further on, by its slopes and by its slopes with respect
// to each parameter of the activation. The backward pass turns the slopes into deltas where they lie.

template <int TILE>
DEVICE void multiply(const Block& block, const Task& task, float4 (&sums)[4]) {
  const float4 *sources = block.rows + task.source, *weights = block.weights + task.weights;
#pragma unroll 2
  for (int column = 0; column < task.count; column++, sources += 4 * PITCH, weights += task.stride) {
    const float4 a = sources[0], b = sources[PITCH], c = sources[2 * PITCH], d = sources[3 * PITCH];
#pragma unroll
    for (int i = 0; i < TILE; i++) {
      const float4 w = weights[i * task.step];
      add_scaled(sums[i], w.x, a);
      add_scaled(sums[i], w.y, b);
      add_scaled(sums[i], w.z, c);
      add_scaled(sums[i], w.w, d);
    }
  }
}

// Not `activated`, the result is one part of a sum, and gets no bias either.
DEVICE void forward(const KernelArgs& args, const Block& block, const Task& task, bool activated) {
  float4 sums[4] = {};
  if (task.tile == 1) multiply<1>(block, task, sums);
  else if (task.tile == 2) multiply<2>(block, task, sums);
  else multiply<4>(block, task, sums);
  float4* out = block.rows + task.target;
#pragma unroll 1
  for (int unit = task.unit, left = task.tile;; out += task.step * PITCH, shift(sums)) {
    if (activated) {
      const float* own = floats(block.weights) + unit;  // its bias, then its parameters
      float parameters[PARAMETERS + 1];
      float4 results[PARAMETERS + 2] = {};
#pragma unroll
      for (int p = 0; p < PARAMETERS; p++) parameters[p] = own[(p + 1) * args.units];
      add_scaled(sums[0], *own, splat(1));
      activate(block.codes[unit], sums[0], parameters, results);
#pragma unroll
      for (int r = 0; r < PARAMETERS + 2; r++) out[r * args.region] = results[r];
    } else {
      *out = sums[0];
    }
    if (!--left) break;
    unit += task.step;
  }
}

template <int TILE>
DEVICE void backward(const KernelArgs& args, const Block& block, const Task& task) {
  struct alignas(4 * TILE) Weights {
    float of[TILE];
  };
  const float4* deltas = block.rows + task.source;
  const float* column = floats(block.weights + task.weights) + task.unit % 4;
  float4 sums[TILE] = {};
#pragma unroll 4
  for (int row = 0; row < task.count; row++) {
    const Weights w = *reinterpret_cast<const Weights*>(column + 4 * row);
    const float4 delta = deltas[row * PITCH];
#pragma unroll
    for (int i = 0; i < TILE; i++) add_scaled(sums[i], w.of[i], delta);
  }
#pragma unroll
  for (int i = 0; i < TILE; i++) {
    float4* unit = block.rows + task.target + i * PITCH;
    if (args.criterion == CONTRIBUTION) pull_on_unit(block, unit, task.target % PITCH, sums[i]);
#pragma unroll
    for (int r = 1; r < PARAMETERS + 2; r++) unit[r * args.region] = unit[r * args.region] * sums[i];
  }
}
