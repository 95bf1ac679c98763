// One launch. Standard input has its shape, the args, and each buffer that the args points to. The buffers go
// back to standard output. Each is allocated at its exact size, so that a sanitizer sees any access beyond it.

long long number() {
  long long value;
  if (fread(&value, sizeof value, 1, stdin) != 1) abort();
  return value;
}

int main() {
  const long long blocks = number(), threads = number(), shared_bytes = number(), buffers = number();
  KernelArgs args;
  if (number() != sizeof args || fread(&args, sizeof args, 1, stdin) != 1) abort();
  std::vector<std::vector<char>> memory(buffers);
  for (auto& buffer : memory) {
    const long long member = number();
    buffer.resize(number());
    if (fread(buffer.data(), 1, buffer.size(), stdin) != buffer.size()) abort();
    char* address = buffer.data();
    memcpy(reinterpret_cast<char*>(&args) + member, &address, sizeof address);
  }

  blockDim.x = threads, gridDim.x = blocks;
  for (unsigned block = 0; block < blocks; block++) {
    std::vector<float4> shared(shared_bytes / sizeof(float4), {NAN, NAN, NAN, NAN});  // a card's holds rubbish
    std::barrier<> barrier(threads);
    block_memory = shared.data(), block_barrier = &barrier, last_yes[0] = last_yes[1] = 0;
    std::vector<std::jthread> team;
    for (unsigned thread = 0; thread < threads; thread++)
      team.emplace_back([&args, block, thread] {
        blockIdx.x = block, threadIdx.x = thread;
        work(args);
      });
  }
  for (auto& buffer : memory) fwrite(buffer.data(), 1, buffer.size(), stdout);
}
