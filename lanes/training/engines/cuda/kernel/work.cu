// The entry point: each block trains one run for some epochs, or on a part of one, and scores it after each.
// Either the training or the scoring may be empty.
// A step is a list of phases with a barrier after each, and a phase a list of tasks that the threads share
// out. No sum is split between threads, so a run's bits do not depend on how many there are.
// A large batch goes through the phases in micro-batches, whose gradients add up. Where Lane-Loss needs
// statistics of the whole batch, they all go through twice: first to measure, and then to learn.

// A phase, and this thread's first task in it. That stays packed, or unpacking would wait for it to arrive.
struct NextPhase {
  Phase phase;
  uint4 task;
};

DEVICE NextPhase fetch_phase(const KernelArgs& args, int number, int first) {
  return {unpack<Phase>(fetch(args.phases, number)), fetch(args.tasks, first + threadIdx.x)};
}

template <class Do>
DEVICE void each_task(const KernelArgs& args, const NextPhase& next, Do carry_out) {
  int number = next.phase.first + threadIdx.x;
  if (number >= next.phase.stop) return;
#pragma unroll 1
  for (uint4 task = next.task;; task = fetch(args.tasks, number)) {
    carry_out(unpack<Task>(task));
    if ((number += blockDim.x) >= next.phase.stop) return;
  }
}

DEVICE void run_phase(const KernelArgs& args, const Block& block, const NextPhase& next, int step) {
  const int kind = next.phase.kind;
  if (!block.learns && kind != FORWARD && kind != PART && kind != MEASURE) return;
  if (kind == FORWARD || kind == PART) {
    each_task(args, next, [&](const Task& task) { forward(args, block, task, kind == FORWARD); });
  } else if (kind == SCORE) {
    each_task(args, next, [&](const Task& task) { score(args, block, task.source); });
  } else if (kind == BACKWARD) {
    each_task(args, next, [&](const Task& task) {
      if (task.tile == 1) backward<1>(args, block, task);
      else if (task.tile == 2) backward<2>(args, block, task);
      else backward<4>(args, block, task);
    });
  } else if (kind == UPDATE) {
    const float2 correction = block.corrections[step % CORRECTED];
    each_task(args, next, [&](const Task& task) {
      if (task.tile == 1) update<1>(args, block, task, correction);
      else if (task.tile == 2) update<2>(args, block, task, correction);
      else update<4>(args, block, task, correction);
    });
  } else if (kind == MEASURE) {
    each_task(args, next, [&](const Task& task) { measure_member(args, block, task); });
  } else if (kind == SCORE_LANES) {
    each_task(args, next, [&](const Task& task) { score_lane(args, block, task.source); });
  } else if (kind == WEIGH) {
    each_task(args, next, [&](const Task& task) { weigh_member(args, block, task); });
  } else {
    each_task(args, next, [&](const Task& task) { spread_delta(block, task); });
  }
}

DEVICE void pass(const KernelArgs& args, Block& block, const SampleRange& data, int phases, long long steps) {
  Prefetcher prefetcher;
  prefetcher.begin(data);
  NextPhase next = fetch_phase(args, 0, 0);
  for (int micro_step = 0;; micro_step++) {
    const int step = micro_step / data.micro_steps, within = micro_step % data.micro_steps;
    block.batch = min(data.size, data.stop - data.first - step * data.size);
    if (block.batch <= 0) return;
    block.before = within % data.micro_batches * SAMPLES;
    block.samples = max(0, min(SAMPLES, block.batch - block.before));  // a short batch leaves some empty
    block.last = block.before + SAMPLES >= data.size;
    block.measures = within < data.micro_batches;
    block.learns = within >= data.micro_steps - data.micro_batches;
    prefetcher.feed(data, micro_step, block.rows);
    if (step % CORRECTED == 0)
      for (int ahead = threadIdx.x; ahead < CORRECTED; ahead += blockDim.x)
        block.corrections[ahead] = args.adam ? correction(steps + step + ahead + 1) : make_float2(1, 0);
    __syncthreads();  // the batch is in place
    for (int number = 1; number <= phases; number++) {
      run_phase(args, block, next, step);
      const bool more = number < phases;
      next = fetch_phase(args, more ? number : 0, more ? next.phase.stop : 0);  // it arrives during the wait
      __syncthreads();  // the phase is done
    }
  }
}

DEVICE void copy(float4* to, const float4* from, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}

// Moves the totals to `sums`: those kept by place in the batch, and after training Lane-Loss's shares.
DEVICE void report(const KernelArgs& args, double* totals, double* sums, bool trained) {
  for (int number = threadIdx.x; number < (trained ? 2 + args.lane_count : 2); number += blockDim.x) {
    double sum = 0, *own = totals + (number < 2 ? number * SAMPLES : 2 * SAMPLES + number - 2);
    for (int i = 0; i < (number < 2 ? SAMPLES : 1); i++) sum += own[i], own[i] = 0;
    sums[number == 0 && trained ? TRAIN_LOSS : LOSS + number] = sum;
  }
}

DEVICE bool any_not_finite(const float* weights, int count) {
  bool finite = true;
  for (int i = threadIdx.x; i < count; i += blockDim.x) finite &= isfinite(weights[i]);
  return __syncthreads_or(!finite);
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS) work(const KernelArgs args) {
  float4* const shared = shared_memory();
  const BlockRun own = args.block_runs[blockIdx.x];
  const long long run = own.run;
  const bool learn = args.first < args.stop;
  int* order = args.order + run * args.train_samples;
  // A run has several sets of weights. Epochs write to them in turn, from `own.target` on.
  float4 *sets = args.weights + run * args.sets * args.size, *moments = args.moments + run * args.moment_size;

  Block block;
  block.rows = shared;
  block.corrections = reinterpret_cast<float2*>(shared + args.corrections);
  block.totals = reinterpret_cast<double*>(shared + args.totals);
  block.scores = floats(shared + args.scores);
  block.weights = RESIDENT >= 1 ? shared + args.state : sets + own.target * args.size;
  block.moments = RESIDENT >= 2 ? shared + args.state + args.size : moments;
  block.bounds = args.bounds ? args.bounds + 2 * run * args.size : nullptr;
  block.codes = reinterpret_cast<unsigned short*>(shared + args.unit_codes);
  block.rate = own.rate;
  for (int i = threadIdx.x; i < args.unit_codes; i += blockDim.x) shared[i] = splat(i / PITCH == ONES && i % PITCH < QUADS);
  for (int unit = threadIdx.x; unit < args.units; unit += blockDim.x) block.codes[unit] = args.codes[run * args.units + unit];
  if (RESIDENT >= 1 || own.source != own.target) copy(block.weights, sets + own.source * args.size, args.size);
  if (learn && RESIDENT >= 2) copy(block.moments, moments, args.moment_size);
  __syncthreads();  // memory is set up

#pragma unroll 1
  for (int stage = 0; stage < 2 * args.epochs; stage++) {  // one call for both kinds keeps the code to one copy
    const int ahead = stage / 2;
    const bool training = stage % 2 == 0;
    if (training && learn) {
      if (args.first == 0)
        shuffle(order, args.train_samples, args.keys[run], args.epoch + ahead, reinterpret_cast<int*>(shared + args.picks));
      block.alpha = args.alphas[ahead];
    }
    const SampleRange data =
        training ? SampleRange{args.train_x, args.train_y, order, args.inputs, args.labels, args.first, args.stop,
                               args.batch_size, args.micro_batches, args.micro_steps}
                 : SampleRange{args.scored_x, args.scored_y, nullptr, args.inputs, args.labels, args.scored_first,
                               args.scored_stop, SAMPLES, 1, 1};
    const long long steps = (long long)(args.epoch + ahead) * args.batches + args.first / args.batch_size;
    if (data.first < data.stop) pass(args, block, data, training ? args.training_phases : args.scoring_phases, steps);

    double* sums = args.sums + ((long long)ahead * gridDim.x + blockIdx.x) * (SHARES + args.lane_count);
    report(args, block.totals, sums, training);
    if (any_not_finite(floats(block.weights), training ? 0 : 4 * args.size) && threadIdx.x == 0) sums[LOSS] = nanf("");
    if (training && learn && RESIDENT >= 1) copy(sets + (own.target + ahead) % args.sets * args.size, block.weights, args.size);
  }
  if (learn && RESIDENT >= 2) copy(moments, block.moments, args.moment_size);
}
