// Gradients and the optimiser's step. A task has the weights from four `source` rows to 1, 2 or 4 `target`
// rows, whose dot products over the batch are their gradients. Biases and the activations' parameters take
// the same path, with their deltas as the sources and a row of ones as the target.

// Adam's two bias corrections, folded into the step and into epsilon. `step` counts from 1.
DEVICE float2 correction(float step) {
  const float root = sqrtf(-expm1f(step * LOG_BETA2));
  return make_float2(ONE_LESS_BETA1 * root / -expm1f(step * LOG_BETA1), EPSILON * root);
}

DEVICE void regularise(const KernelArgs& args, const Block& block, float4* source, float& gradient, float& weight) {
  const float sign = (weight > 0) - (weight < 0);
  gradient += args.l1 * sign + (args.l2 + spare(source).decay) * weight;
  weight *= 1 - block.rate * args.weight_decay;
}

// The first moment is a plain decaying sum, which serves SGD too.
DEVICE float adam(float gradient, float first, float& second, float epsilon) {
  second = fmaf(gradient * ONE_LESS_BETA2, gradient, second * BETA2);
  return __fdividef(first, sqrtf(second) + epsilon);
}

// NaN stays NaN.
DEVICE float clip(float weight, float low, float high) { return weight < low ? low : weight > high ? high : weight; }

template <int TILE>
DEVICE void update(const KernelArgs& args, const Block& block, const Task& task, float2 correction) {
  float4 *sources = block.rows + task.source, gradients[TILE] = {};
  const float4* targets = block.rows + task.target;
#pragma unroll(TILE == 4 ? 1 : 4)
  for (int quad = 0; quad < QUADS; quad++) {
    const float4 a = sources[quad], b = sources[PITCH + quad], c = sources[2 * PITCH + quad];
    const float4 d = sources[3 * PITCH + quad];
#pragma unroll
    for (int i = 0; i < TILE; i++) {
      const float4 delta = targets[i * task.step * PITCH + quad];
      add_dot(gradients[i].x, delta, a);
      add_dot(gradients[i].y, delta, b);
      add_dot(gradients[i].z, delta, c);
      add_dot(gradients[i].w, delta, d);
    }
  }
#pragma unroll
  for (int i = 0; i < TILE; i++) {
    const int place = task.weights + i * task.step;
    float4 weight = block.weights[place], gradient = gradients[i];
    const int so_far = args.moment_size - args.size + place;
    if (block.before) add_scaled(gradient, 1, block.moments[so_far]);
    if (!block.last) {
      block.moments[so_far] = gradient;
      continue;
    }
    if (args.regularised && task.target != ONES * PITCH) {
      regularise(args, block, sources, gradient.x, weight.x);
      regularise(args, block, sources + PITCH, gradient.y, weight.y);
      regularise(args, block, sources + 2 * PITCH, gradient.z, weight.z);
      regularise(args, block, sources + 3 * PITCH, gradient.w, weight.w);
    }
    float4 direction = gradient;
    add_scaled(direction, args.momentum, block.moments[place]);
    block.moments[place] = direction;
    if (args.adam) {
      float4 second = block.moments[args.size + place];
      direction.x = adam(gradient.x, direction.x, second.x, correction.y);
      direction.y = adam(gradient.y, direction.y, second.y, correction.y);
      direction.z = adam(gradient.z, direction.z, second.z, correction.y);
      direction.w = adam(gradient.w, direction.w, second.w, correction.y);
      block.moments[args.size + place] = second;
    }
    add_scaled(weight, -block.rate * correction.x, direction);
    if (block.bounds) {
      const float4 low = block.bounds[place], high = block.bounds[args.size + place];
      weight.x = clip(weight.x, low.x, high.x), weight.y = clip(weight.y, low.y, high.y);
      weight.z = clip(weight.z, low.z, high.z), weight.w = clip(weight.w, low.w, high.w);
    }
    block.weights[place] = weight;
  }
}
