// Stands in for kernel/card.cuh: CUDA's words in plain C++, with a thread of the host for each of a block's.

#include <algorithm>
#include <atomic>
#include <barrier>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define DEVICE inline
#define RARE inline
#define __global__
#define __launch_bounds__(threads)

using std::isfinite, std::max, std::min;

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct Index { unsigned x; };

thread_local Index threadIdx, blockIdx;
Index blockDim, gridDim;
float4* block_memory;
std::barrier<>* block_barrier;
std::atomic<int> last_yes[2];

inline float4* shared_memory() { return block_memory; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
inline float __int_as_float(int x) { return std::bit_cast<float>(x); }
inline float __fdividef(float a, float b) { return a / b; }
template <class T> T __ldg(const T* address) { return *address; }

// The kernel's barriers are numbered in the order of its text, so that a test can remove one.
const int removed_barrier = atoi(getenv("REMOVED_BARRIER"));

inline void wait_at(int barrier) {
  if (barrier != removed_barrier) block_barrier->arrive_and_wait();
}

#define __syncthreads() wait_at(__COUNTER__)

// Relaxed, like CUDA's: neither of these may hide a missing barrier by ordering the threads itself.
inline void atomicMax(int* address, int value) {
  std::atomic_ref<int> place(*address);
  int seen = place.load(std::memory_order_relaxed);
  while (seen < value && !place.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {}
}

inline int __syncthreads_or(int vote) {
  thread_local int round = 0;
  round++;
  if (vote) last_yes[round % 2].store(round, std::memory_order_relaxed);
  block_barrier->arrive_and_wait();
  return last_yes[round % 2].load(std::memory_order_relaxed) == round;
}
