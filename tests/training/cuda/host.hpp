// Stands in for kernel/gpu.cuh: CUDA's words in plain C++, with a thread of the host for each of a block's.

// C's headers compile in a fraction of the time of C++'s.

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE inline
#define RARE inline
#define __global__
#define __launch_bounds__(threads)

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct Index { unsigned x; };

thread_local Index threadIdx, blockIdx;
Index blockDim, gridDim;
float4* block_memory;
pthread_barrier_t block_barriers[2];
int last_yes[2];

inline float4* shared_memory() { return block_memory; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __fdividef(float a, float b) { return a / b; }
template <class T> T __ldg(const T* address) { return *address; }

// Two barriers alternate. With one, ThreadSanitizer would take a thread that wakes late to follow all that the
// others have done since, and would miss races.
inline void wait_for_all() {
  thread_local int waits = 0;
  pthread_barrier_wait(block_barriers + waits++ % 2);
}

// The kernel's barriers are numbered in the order of its text, so that a test can remove one.
const int removed_barrier = atoi(getenv("REMOVED_BARRIER"));

inline void wait_at(int barrier) {
  if (barrier != removed_barrier) wait_for_all();
}

#define __syncthreads() wait_at(__COUNTER__)

// Relaxed, like CUDA's: neither of these may hide a missing barrier by ordering the threads itself.
inline void atomicMax(int* address, int value) {
  int seen = __atomic_load_n(address, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(address, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

inline int __syncthreads_or(int vote) {
  thread_local int round = 0;
  round++;
  if (vote) __atomic_store_n(last_yes + round % 2, round, __ATOMIC_RELAXED);
  wait_for_all();
  return __atomic_load_n(last_yes + round % 2, __ATOMIC_RELAXED) == round;
}
