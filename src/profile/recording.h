#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace rdmascope::profile {

/// What a sampler saw. Its times are those of the Clock.
struct Recording {
  struct Sample {
    uint64_t time;
    uint32_t thread;
    uint32_t stack;
  };
  enum class Move : uint8_t { runs, sleeps, is_preempted };
  struct Switch {
    uint64_t time;
    uint32_t thread;
    Move move;
  };

  /// The time that a sample stands for; and how many of them one of a kernel worker does.
  uint64_t period_ns = 0;
  uint64_t worker_weight = 1;
  /// Each from its outermost frame to its innermost. A kernel function ends in kKernelMark.
  std::vector<std::vector<std::string>> stacks;
  std::vector<Sample> samples;
  std::vector<Sample> worker_samples;
  std::vector<Switch> switches;
  bool has_kernel = false;
  bool has_workers = false;
  /// Why it is incomplete, each with its advice.
  std::vector<std::string> warnings;
};

/// As the tools for flame graphs know it.
constexpr std::string_view kKernelMark = "_[k]";
/// Of each kind of record: several minutes of a few busy threads.
constexpr size_t kMostRecords = 4'000'000;

/// Samples this thread and those that it starts, from its making until stop().
class Sampler {
 public:
  virtual ~Sampler() = default;
  virtual Recording stop() = 0;
};

/// Through perf_event_open, with the kernel's stacks. Throws if the kernel refuses.
std::unique_ptr<Sampler> start_perf_sampler();
/// Through SIGPROF, which needs no privilege and sees only the function in user space.
std::unique_ptr<Sampler> start_signal_sampler();

/// "libc.so.6:ioctl", or only the file where the function is not exported.
inline std::string name_in_this_process(uint64_t address) {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void*>(address), &found) == 0) return "[user]";
  const std::string file = std::filesystem::path(found.dli_fname).filename();
  return found.dli_sname == nullptr ? file : file + ':' + found.dli_sname;
}

/// The functions of the kernel and its modules.
class KernelSymbols {
 public:
  KernelSymbols() {
    // A line reads "ffffffffc0a01000 t rxe_create_qp\t[rdma_rxe]".
    std::ifstream file("/proc/kallsyms");
    for (std::string line; std::getline(file, line);) {
      const size_t space = line.find(' ');
      if (space == std::string::npos || line.size() < space + 4) continue;
      const uint64_t address =
          parse_plain<uint64_t>(std::string_view(line).substr(0, space), 16).value_or(0);
      if (address == 0 || std::string_view("tTwW").find(line[space + 1]) == std::string::npos)
        continue;
      symbols_.emplace_back(address, line.substr(space + 3, line.find('\t') - space - 3));
    }
    std::ranges::sort(symbols_, {}, &std::pair<uint64_t, std::string>::first);
  }

  /// The kernel shows this user no addresses.
  bool are_hidden() const { return symbols_.empty(); }

  std::string name_of(uint64_t address) const {
    const auto after =
        std::ranges::upper_bound(symbols_, address, {}, &std::pair<uint64_t, std::string>::first);
    return (after == symbols_.begin() ? "[unknown]" : std::prev(after)->second) +
           std::string(kKernelMark);
  }

 private:
  std::vector<std::pair<uint64_t, std::string>> symbols_;
};

}  // namespace rdmascope::profile
