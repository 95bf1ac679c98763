// Lane-Loss: alpha times the entropy of a softmax over the scores of a module's lanes.
// A lane's score is a sum over its members: its last units, or for VARIANCE the rows of its part of the next
// layer. Each member keeps what it adds to the score and to the gradient in its row's spare quad.

struct Spare {
  float squares;  // of its outgoing weights
  float energy;   // its mean square over the batch
  union {
    float decay;  // Lane-Loss's gradient over an outgoing weight
    float mean;   // for VARIANCE, whose members have no weights: its mean over the batch
  };
  float pull;     // Lane-Loss's gradient over one of its values
};

DEVICE Spare& spare(float4* row) { return *reinterpret_cast<Spare*>(row + QUADS); }

// Adds a micro-batch to a member's mean square. If that is `centred`, the two variances are pooled.
DEVICE void add_energy(const Block& block, const float* values, bool centred, Spare& own) {
  if (!block.before) own.energy = own.mean = 0;
  float mean = 0, sum = 0;
  if (centred)
    for (int s = 0; s < block.samples; s++) mean += values[s];
  mean /= block.samples;
  for (int s = 0; s < block.samples; s++) sum = fmaf(values[s] - mean, values[s] - mean, sum);
  const float gap = mean - own.mean, share = (float)block.samples / (block.before + block.samples);
  own.mean += gap * share;
  own.energy += (sum + gap * gap * block.before * share) / block.batch;
}

DEVICE void measure_member(const KernelArgs& args, const Block& block, const Task& task) {
  float* values = floats(block.rows + task.target);
  Spare& own = spare(block.rows + task.target);
  if (args.criterion == WEIGHTS) own.energy = 1;
  else if (block.measures && block.samples) add_energy(block, values, args.criterion == VARIANCE, own);
  if (!block.learns) return;
  const float* outgoing = floats(block.weights + task.weights) + task.unit % 4;
  float squares = args.criterion == VARIANCE;
  if (args.criterion == VARIANCE)
    for (int s = 0; s < SAMPLES; s++) values[s] = s < block.samples ? values[s] - own.mean : 0.0f;
  else
    for (int row = 0; row < task.count; row++) squares = fmaf(outgoing[4 * row], outgoing[4 * row], squares);
  own.squares = squares;
}

DEVICE void score_lane(const KernelArgs& args, const Block& block, int number) {
  const Lane lane = unpack<Lane>(fetch(args.lanes, number));
  float sum = 0;
  for (int member = 0; member < lane.members; member++) {
    const Spare& own = spare(block.rows + lane.row + member * PITCH);
    sum = fmaf(own.squares, own.energy, sum);
  }
  block.scores[number] = sum / lane.terms;
}

// The task's `source` is the member's lane.
DEVICE void weigh_member(const KernelArgs& args, const Block& block, const Task& task) {
  const Lane lane = unpack<Lane>(fetch(args.lanes, task.source));
  float peak = block.scores[task.source], norm = 0, mean = 0;
  for (int other = lane.first_rival; other < lane.stop_rival; other++) peak = fmaxf(peak, block.scores[other]);
  for (int other = lane.first_rival; other < lane.stop_rival; other++) {
    const float score = block.scores[other] - peak, weight = expf(score);
    norm += weight;
    mean += weight * score;
  }
  const float score = block.scores[task.source] - peak, share = expf(score) / norm;
  const float slope = 2 * block.alpha * share * (mean / norm - score) * 1.442695041f / lane.terms;  // in bits
  Spare& own = spare(block.rows + task.target);
  if (args.criterion != VARIANCE) own.decay = slope * own.energy;
  own.pull = slope / block.batch * own.squares;
  if (block.last && task.target == lane.row) block.totals[2 * SAMPLES + task.source] += share;
}

// For VARIANCE: a lane's centred part of a row becomes that part's delta.
DEVICE void spread_delta(const Block& block, const Task& task) {
  float4 *part = block.rows + task.target, delta = block.rows[task.source];
  add_scaled(delta, spare(part - task.target % PITCH).pull, *part);
  *part = delta;
}

// For CONTRIBUTION: what it asks of one quad of a unit's values.
DEVICE void pull_on_unit(const Block& block, float4* values, int quad, float4& delta) {
  const int left = block.samples - 4 * quad;
  add_scaled(delta, spare(values - quad).pull, *values * make_float4(left > 0, left > 1, left > 2, left > 3));
}
