#pragma once

#include <memory>
#include <mutex>

#include "options/table.h"
#include "profile/attribution.h"
#include "result/result.h"

namespace rdmascope::profile {

struct Options {
  std::string profile;

  void describe(options::Table& table) {
    table
        .text("profile", "FILE", profile,
              "show what each step spends its time in, and write the folded stacks here")
        .local();
  }
};

/// Samples the calling thread, and those that it starts, while it lives.
class Profiler {
 public:
  /// Where the kernel may not be sampled it samples user space, and says so in the result.
  Profiler();

  /// As the kernel numbers it.
  static uint32_t this_thread();
  /// Any thread may call it, once the step has ended.
  void add_step(std::string_view name, uint32_t thread, uint64_t start, uint64_t end);
  void write_into(result::Result& result);

 private:
  std::unique_ptr<Sampler> sampler_;
  std::string refusal_;
  std::mutex mutex_;
  std::vector<std::string> steps_;
  std::vector<Span> spans_;
};

}  // namespace rdmascope::profile
