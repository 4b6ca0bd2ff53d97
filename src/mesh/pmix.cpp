#include <fcntl.h>

#include <array>
#include <cstring>

#include "host/library.h"
#include "host/process.h"
#include "mesh/launcher.h"

namespace rdmascope::mesh {
namespace {

// The part of the PMIx standard's ABI that two look-ups need. The library is loaded at run time,
// so that one binary serves hosts with and without it.
struct PmixProcess {
  std::array<char, 256> job;
  uint32_t rank;
};

struct PmixValue {
  uint16_t type;
  union {
    const char* text;
    uint32_t number;
  };
};

constexpr uint16_t kPmixString = 3;
constexpr uint16_t kPmixUint32 = 14;
constexpr uint32_t kPmixWholeJob = UINT32_MAX - 1;

struct PmixAnswer {
  std::array<char, 256> first_host{};
  uint32_t ranks = 0;
};

template <typename Function>
Function* pmix_function(const char* name) {
  return host::function_of<Function>("libpmix.so.2", name);
}

PmixAnswer look_up_job() {
  PmixAnswer answer;
  auto* init = pmix_function<int(PmixProcess*, void*, size_t)>("PMIx_Init");
  auto* finalize = pmix_function<int(void*, size_t)>("PMIx_Finalize");
  auto* get =
      pmix_function<int(const PmixProcess*, const char*, void*, size_t, PmixValue**)>("PMIx_Get");
  PmixProcess process{};
  if (init == nullptr || finalize == nullptr || get == nullptr || init(&process, nullptr, 0) != 0) {
    return answer;
  }

  const auto value_of = [&](uint32_t rank, const char* key, uint16_t type) {
    process.rank = rank;
    PmixValue* value = nullptr;
    const bool found = get(&process, key, nullptr, 0, &value) == 0 && value->type == type;
    return found ? value : nullptr;
  };
  if (const PmixValue* name = value_of(0, "pmix.hname", kPmixString)) {
    std::strncpy(answer.first_host.data(), name->text, answer.first_host.size() - 1);
  }
  if (const PmixValue* size = value_of(kPmixWholeJob, "pmix.job.size", kPmixUint32)) {
    answer.ranks = size->number;
  }
  finalize(nullptr, 0);
  return answer;
}

}  // namespace

PmixJob ask_pmix(Deadline deadline, const Stop& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw call_error("could not make a pipe", "pipe2");
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);

  // In a child, because the library starts threads and has no deadlines.
  const host::Child child([&] {
    const PmixAnswer answer = look_up_job();
    return write(writer.get(), &answer, sizeof answer) < 0 ? 1 : 0;
  });
  writer.reset();

  PmixAnswer answer;
  PmixJob job;
  if (stop.wait_for(reader.get(), deadline) && read(reader.get(), &answer, sizeof answer) > 0) {
    job.first_host = answer.first_host.data();
    if (answer.ranks > 0) job.ranks = answer.ranks;
  }
  return job;
}

}  // namespace rdmascope::mesh
