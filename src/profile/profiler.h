#pragma once

#include <memory>
#include <mutex>

#include "base/json.h"
#include "options/table.h"
#include "profile/recording.h"
#include "result/details.h"
#include "result/result.h"

namespace rdmascope::profile {

/// One step of one thread, between two readings of the Clock.
struct Span {
  uint64_t start;
  uint64_t end;
  uint32_t thread;
  /// Its place among the steps' names.
  uint32_t step;
};

/// `details.profile`. Each moment of a thread goes to the step that began last among those that
/// had not ended.
result::Profile attribute(std::vector<Span> spans, const std::vector<std::string>& steps,
                          Recording recording);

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
