// A GPU's memory as a Source.

#include "memory/gpu.h"

#include <fmt/format.h>

#include "host/limits.h"
#include "host/pci.h"
#include "memory/source.h"

namespace rdmascope::memory {
namespace {

[[noreturn]] void throw_too_little(const Gpu& gpu, uint64_t bytes) {
  const auto free = gpu.driver->free_bytes(gpu);
  throw unsupported_error(
      fmt::format("could not get {} of the memory of {}", format_size(bytes), gpu.label()),
      free ? fmt::format("only {} is free on it", format_size(*free)) : "too little is free on it",
      "ask for a smaller --size or for fewer buffers, or end the GPU's other processes");
}

Allocation take_from_gpu(uint64_t bytes, const Options& options) {
  const Gpu& gpu = *options.gpu;
  const auto take = [&](uint64_t length) {
    Allocation memory(gpu.driver->allocate(gpu, length),
                      {[&gpu](void* start, size_t) { gpu.driver->release(gpu, start); }, length});
    if (!memory) throw_too_little(gpu, length);
    return memory;
  };
  // Neither vendor promises more than 256 B, though whole GPU pages come aligned.
  if (Allocation exact = take(bytes);
      reinterpret_cast<uintptr_t>(exact.get()) % options.alignment() == 0)
    return exact;
  return take(bytes + options.alignment());
}

void require_gpu_memory(uint64_t bytes, const Options& options) {
  const Gpu& gpu = *options.gpu;
  if (bytes > gpu.driver->free_bytes(gpu).value_or(bytes)) throw_too_little(gpu, bytes);
}

DmaBuf export_from_gpu(std::span<std::byte> bytes, const Options& options) {
  if (!options.is_dmabuf()) return {};
  const bool is_direct = options.gpu_registration == GpuRegistration::direct;
  const uint64_t page = is_direct ? options.page_bytes() : host::page_size();
  const uint64_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % page;
  const std::span pages(bytes.data() - lead, (lead + bytes.size() + page - 1) / page * page);
  DmaBuf exported = options.gpu->driver->export_pages(*options.gpu, pages, is_direct);
  if (is_direct) exported.direct_bytes = pages.size();
  exported.offset += lead;
  return exported;
}

}  // namespace

std::string Gpu::label() const { return fmt::format("{}:{}", driver->kind(), index); }

host::GpuFacts Gpu::describe() const { return {label(), name, address, driver->version()}; }

Fault GpuDriver::fault_of(std::string action, const char* call, std::optional<int> code,
                          const char* meaning) {
  Fault fault{.message = "could not " + std::move(action), .call = call};
  if (!code) {
    fault.kind = FaultKind::unsupported;
    fault.status = "no such function";
    fault.cause = "the GPU's driver is too old to have that call";
    fault.remedy = "upgrade it";
    return fault;
  }
  fault.status = fmt::format("{}, code {}", meaning != nullptr ? meaning : "failed", *code);
  fault.cause = "the GPU's driver refused";
  fault.remedy = "see what nvidia-smi or rocm-smi says of that GPU, and read dmesg";
  return fault;
}

Fault gpu_registration_fault(const Gpu& gpu, Fault fault) {
  const uint64_t window = host::largest_bar_bytes(gpu.address);
  fault.call_kind = CallKind::other;
  fault.cause = fmt::format(
      "the drivers could not map that much of {} for the port; all that is registered must fit its "
      "BAR1 window{}",
      gpu.label(), window > 0 ? ", which has " + format_size(window) : "");
  fault.remedy = "register less, run rdmascope doctor, and read dmesg";
  if (fault.error_number == ENOMEM) fault.kind = FaultKind::unsupported;
  return fault;
}

const Source kGpuMemory{
    .is_chosen = [](const Options& options) { return options.is_on_gpu(); },
    .call = "",
    .allocate = take_from_gpu,
    .require_room = require_gpu_memory,
    .cpu_may_touch = false,
    .copy =
        [](CopyDirection direction, void* to, const void* from, size_t bytes,
           const Options& options) {
          options.gpu->driver->copy(*options.gpu, direction, to, from, bytes);
        },
    .fill = [](std::span<std::byte> bytes, uint8_t value,
               const Options& options) { options.gpu->driver->fill(*options.gpu, bytes, value); },
    .export_dmabuf = export_from_gpu};

}  // namespace rdmascope::memory
