// One sample's loss. It leaves the gradient of the batch's mean loss in the output's delta rows.

constexpr int DOWN = 4 * PITCH;  // from a sample's number in one row to that in the next

// Writes the probabilities to `out`, which may be `logits`, and returns the cross-entropy.
DEVICE float softmax(const float* logits, float* out, int classes, int label, int& likeliest) {
  float peak = logits[0], norm = 0;
  likeliest = 0;
  for (int k = 1; k < classes; k++)
    if (logits[k * DOWN] > peak) peak = logits[k * DOWN], likeliest = k;
  const float own = logits[label * DOWN] - peak;
  for (int k = 0; k < classes; k++) norm += out[k * DOWN] = expf(logits[k * DOWN] - peak);
  for (int k = 0; k < classes; k++) out[k * DOWN] /= norm;
  return logf(norm) - own;
}

DEVICE float cross_entropy(float* outputs, float* deltas, int classes, int label, float scale, bool twice,
                           int& likeliest) {
  float loss = softmax(outputs, twice ? outputs : deltas, classes, label, likeliest);
  int again;
  if (twice) loss = softmax(outputs, deltas, classes, label, again);
  for (int k = 0; k < classes; k++) deltas[k * DOWN] = (deltas[k * DOWN] - (k == label)) * scale;
  if (twice) {
    float mean = 0;
    for (int k = 0; k < classes; k++) mean += outputs[k * DOWN] * deltas[k * DOWN];
    for (int k = 0; k < classes; k++) deltas[k * DOWN] = outputs[k * DOWN] * (deltas[k * DOWN] - mean);
  }
  return loss;
}

DEVICE void score(const KernelArgs& args, const Block& block, int sample) {
  float *outputs = floats(block.rows + args.output) + sample, *deltas = outputs + 4 * args.region;
  const float* parts = floats(block.rows + args.output_parts) + sample;
  const float* biases = floats(block.weights) + args.output_unit;
  const float* targets = floats(block.rows + TARGET * PITCH) + sample;
  const bool real = sample < block.samples;
  const float weight = args.weighted ? targets[(args.labels - 1) * DOWN] : 1.0f;
  const float scale = real ? weight / block.batch : 0.0f;
#pragma unroll 1
  for (int k = 0; k < args.outputs; k++) {
    float sum = biases[k];
#pragma unroll
    for (int part = 0; part < MOST_PARTS; part++)
      if (part < args.parts) sum += parts[(k * args.parts + part) * DOWN];
    outputs[k * DOWN] = sum;
  }
  float loss = 0;
  if (args.loss == SQUARED_ERROR) {
    const float share = 1.0f / args.outputs;
#pragma unroll 1
    for (int k = 0; k < args.outputs; k++) {
      const float residual = outputs[k * DOWN] - targets[k * DOWN];
      loss += share * residual * residual;
      deltas[k * DOWN] = 2 * scale * share * residual;
    }
  } else {
    int likeliest;
    const int label = *targets;
    loss = cross_entropy(outputs, deltas, args.outputs, label, scale, args.loss == DOUBLE_SOFTMAX, likeliest);
    if (real && likeliest == label) block.totals[SAMPLES + sample] += weight;
  }
  if (real) block.totals[sample] += weight * loss;
}
