// What a block works with. A row holds one unit's number for every sample of a micro-batch, and then one
// spare quad. Offsets count quads: four floats, which one instruction loads.

constexpr int QUADS = SAMPLES / 4;
constexpr int PITCH = QUADS + 1;  // odd, so that neighbouring rows lie in different banks

struct Block {
  float4* rows;
  float4* weights;
  float4* moments;              // the optimiser's, and last the gradient so far if the batch is split
  const float4* bounds;         // the weights' lowest values and then their highest, or null
  unsigned short* codes;        // each unit's activation
  float2* corrections;          // Adam's, for the next steps
  double* totals;               // loss and right answers by place in the batch, then Lane-Loss's shares
  float* scores;                // Lane-Loss's, by lane
  float rate, alpha;
  int batch;      // the samples in the whole batch
  int before;     // the places in its earlier micro-batches
  int samples;    // those in this micro-batch; the rest of a row repeats the last one, and gets no delta
  bool last;      // this micro-batch ends the batch
  bool measures;  // it adds to Lane-Loss's statistics of the batch
  bool learns;    // it adds to the gradient
};

DEVICE float* floats(float4* quads) { return reinterpret_cast<float*>(quads); }

DEVICE float4 splat(float a) { return make_float4(a, a, a, a); }

DEVICE float4 operator*(float4 a, float4 b) { return make_float4(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w); }

DEVICE void add_scaled(float4& sum, float a, float4 b) {
  sum = make_float4(fmaf(a, b.x, sum.x), fmaf(a, b.y, sum.y), fmaf(a, b.z, sum.z), fmaf(a, b.w, sum.w));
}

DEVICE void add_dot(float& sum, float4 a, float4 b) {
  sum = fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

// Registers cannot be indexed, so a loop that stays rolled takes a tile's rows from the front.
DEVICE void shift(float4 (&tile)[4]) {
  tile[0] = tile[1];
  tile[1] = tile[2];
  tile[2] = tile[3];
}

// A table's entry of 16 bytes, in one load through the read-only cache.
DEVICE uint4 fetch(const void* table, int number) { return __ldg(static_cast<const uint4*>(table) + number); }

template <class Entry>
DEVICE Entry unpack(uint4 bits) {
  static_assert(sizeof(Entry) == sizeof bits, "an entry is one load");
  Entry entry;
  memcpy(&entry, &bits, sizeof entry);
  return entry;
}
