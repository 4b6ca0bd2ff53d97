#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>
#include <vector>

/// The memory of the GPUs that the fake CUDA and HIP libraries give out. Each allocation is a memfd
/// that is mapped twice: the program's pointer faults, and copies and ports use the other mapping.
namespace rdmascope::test_device::gpu {

constexpr int kOutOfMemory = 2;
constexpr int kInvalidValue = 1;

/// Their PCI addresses.
const std::vector<std::string>& addresses();
uint64_t capacity();
uint64_t free_bytes(int gpu);

/// These give 0, or one of the errors above.
int allocate(int gpu, size_t bytes, bool is_synchronous, uint64_t& pointer);
int release(uint64_t pointer);
int make_synchronous(uint64_t pointer);
/// The dma-buf is the memfd from its file position on, and `offset` is where the pointer is in it.
int export_range(uint64_t pointer, size_t bytes, bool starts_at_pointer, int& descriptor,
                 uint64_t& offset);

/// Where the CPU may touch these bytes; null, with a violation, unless one allocation holds them.
uint8_t* bytes_at(uint64_t pointer, size_t bytes);
bool holds(uint64_t pointer);
/// Any address, as the device itself reaches it.
uint8_t* reach(uint64_t address);

/// Completions have come since the last flush.
bool& has_unflushed_writes();
bool& last_export_is_over_pcie();

/// As the module for peer memory does, this shows the driver where the bytes are.
ibv_mr* register_peer_memory(ibv_pd& pd, uint64_t pointer, size_t bytes, unsigned access);
void note_dmabuf_region(const ibv_mr& region, int descriptor);
void forget(const ibv_mr& region);

}  // namespace rdmascope::test_device::gpu
