// The order of an epoch's samples, exactly as lanes/training/batches.py has it, and fetching a batch.

DEVICE unsigned long long mix(unsigned long long state) {
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ull;
  state = (state ^ (state >> 27)) * 0x94D049BB133111EBull;
  return state ^ (state >> 31);
}

// Step i of Fisher-Yates moves order[j] to order[i], and leaves i at j. Several steps go at once: each finds
// what it would have read by following the steps before it backwards.
DEVICE void shuffle(int* order, int count, unsigned long long key, int epoch, int* picks) {
  const unsigned long long state = mix(key + mix(epoch));
  const int together = min((int)blockDim.x, SHUFFLED), own = threadIdx.x;
  for (int first = 0; first < count; first += together) {
    const int i = first + own;
    const bool busy = own < together && i < count;
    const int j = (mix(state + (i + 1) * 0x9E3779B97F4A7C15ull) >> 32) * (i + 1) >> 32;
    if (busy) picks[own] = j;
    __syncthreads();
    if (busy) {
      int place = j, moved = j == i ? i : -1;
#pragma unroll 8
      for (int before = own - 1; before >= 0; before--) {
        const int pick = picks[before];
        if (pick == place) moved = max(moved, first + before);
        if (first + before == place) place = pick;
      }
      order[i] = moved < 0 ? order[place] : moved;
    }
    __syncthreads();
    if (busy) atomicMax(order + j, i);  // of several steps that pick one place, the last wins
  }
  __syncthreads();
}

// Positions `first` to `stop` of a split, in batches of `size`. Without `order` they are taken as they lie.
// A batch is cut into `micro_batches` of SAMPLES, and a step takes `micro_steps`: one or two for each of them.
struct SampleRange {
  const float *x, *y;
  const int* order;
  int inputs, labels, first, stop, size, micro_batches, micro_steps;

  DEVICE int sample(int micro_step, int cell) const {
    const int batch = first + micro_step / micro_steps * size;
    const int within = micro_step % micro_batches * SAMPLES + cell % SAMPLES;
    const int position = min(batch + min(within, size - 1), stop - 1);
    return order ? order[position] : position;
  }

  // A batch has a row of cells for each label (the targets, and any weight), and then one for each input.
  DEVICE float value(int sample, int cell) const {
    const int row = cell / SAMPLES;
    return __ldg(row < labels ? y + (long long)sample * labels + row : x + (long long)sample * inputs + (row - labels));
  }
};

// Global memory answers in a third of a step's time, so each thread asks for its first cell a step ahead,
// and for that cell's sample two steps ahead.
struct Prefetcher {
  int sample;
  float value;

  DEVICE void begin(const SampleRange& data) {
    if (threadIdx.x >= (data.inputs + data.labels) * SAMPLES) return;
    value = data.value(data.sample(0, threadIdx.x), threadIdx.x);
    sample = data.sample(1, threadIdx.x);
  }

  DEVICE void feed(const SampleRange& data, int micro_step, float4* rows) {
    const int cells = (data.inputs + data.labels) * SAMPLES, own = threadIdx.x;
    if (own >= cells) return;
    float* batch = floats(rows + TARGET * PITCH);
    batch[own / SAMPLES * 4 * PITCH + own % SAMPLES] = value;
    for (int cell = own + blockDim.x; cell < cells; cell += blockDim.x)
      batch[cell / SAMPLES * 4 * PITCH + cell % SAMPLES] = data.value(data.sample(micro_step, cell), cell);
    value = data.value(sample, own);
    sample = data.sample(micro_step + 2, own);
  }
};
