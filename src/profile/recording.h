#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

}  // namespace rdmascope::profile
