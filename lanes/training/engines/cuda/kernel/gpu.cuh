// What only a GPU has. The tests put a host's threads in its place.

#define DEVICE __device__ __forceinline__
#define RARE __device__ __noinline__

extern __shared__ float4 dynamic_shared[];

DEVICE float4* shared_memory() { return dynamic_shared; }
