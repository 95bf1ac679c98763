// One launch. Standard input has its shape, the args, and each buffer that the args points to. The buffers go
// back to standard output. Each is allocated at its exact size, so that a sanitizer sees any access beyond it.

long long number() {
  long long value;
  if (fread(&value, sizeof value, 1, stdin) != 1) abort();
  return value;
}

KernelArgs args;
unsigned current_block;

void* run_thread(void* number) {
  blockIdx.x = current_block, threadIdx.x = (size_t)number;
  work(args);
  return nullptr;
}

int main() {
  const long long blocks = number(), threads = number(), shared_bytes = number(), buffers = number();
  if (number() != sizeof args || fread(&args, sizeof args, 1, stdin) != 1) abort();
  void* memory[buffers];
  size_t sizes[buffers];
  for (int i = 0; i < buffers; i++) {
    const long long member = number();
    memory[i] = malloc(sizes[i] = number());
    if (fread(memory[i], 1, sizes[i], stdin) != sizes[i]) abort();
    memcpy(reinterpret_cast<char*>(&args) + member, memory + i, sizeof *memory);
  }

  blockDim.x = threads, gridDim.x = blocks;
  block_memory = static_cast<float4*>(malloc(shared_bytes));
  for (auto& barrier : block_barriers) pthread_barrier_init(&barrier, nullptr, threads);
  for (current_block = 0; current_block < blocks; current_block++) {
    memset(block_memory, 0xFF, shared_bytes);  // NaN, since a GPU's holds rubbish
    last_yes[0] = last_yes[1] = 0;
    pthread_t team[threads];
    for (size_t i = 0; i < threads; i++) pthread_create(team + i, nullptr, run_thread, (void*)i);
    for (pthread_t thread : team) pthread_join(thread, nullptr);
  }
  for (int i = 0; i < buffers; i++) fwrite(memory[i], 1, sizes[i], stdout);
}
