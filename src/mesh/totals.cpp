#include "mesh/totals.h"

#include <algorithm>
#include <cctype>

#include "base/units.h"

namespace rdmascope::mesh {
namespace {

constexpr size_t kMostWarnings = 20;

std::string without_numbers(std::string text) {
  std::erase_if(text,
                [](unsigned char letter) { return std::isdigit(letter) != 0 || letter == ','; });
  return text;
}

void add_counts_and_warnings(result::Result& total, const result::Result& part) {
  for (const char* count :
       {"completed", "failed", "messages", "bytes", "corrupt", "sent", "lost"}) {
    if (!part.metrics.contains(count)) continue;
    total.metrics[count] =
        total.metrics.value(count, uint64_t{0}) + part.metrics[count].get<uint64_t>();
  }
  for (const std::string& warning : part.warnings) warn_once(total, warning);
}

}  // namespace

void add_concurrent(result::Result& total, const result::Result& part) {
  for (result::Step step : part.steps) {
    if (const result::Step* known = total.find_step(step.name, step.side)) {
      step.span_ns -= std::min(step.span_ns, known->span_ns);
    }
    total.add_step(std::move(step));
  }
  total.elapsed_ns = std::max(total.elapsed_ns, part.elapsed_ns);
  add_counts_and_warnings(total, part);
}

void add_consecutive(result::Result& total, const result::Result& part) {
  for (const result::Step& step : part.steps) total.add_step(step);
  total.elapsed_ns += part.elapsed_ns;
  add_counts_and_warnings(total, part);
}

void derive_rates(std::string_view benchmark, result::Result& total) {
  const auto derive = [&](const char* rate, const char* count) {
    if (!total.metrics.contains(count)) return;
    total.metrics[rate] = per_second(total.metrics[count].get<uint64_t>(), total.elapsed_ns);
  };
  if (benchmark == "connect") derive("connections_per_second", "completed");
  if (benchmark == "bandwidth") {
    derive("messages_per_second", "messages");
    derive("bytes_per_second", "bytes");
  }
}

void warn_once(result::Result& total, const std::string& warning) {
  const bool is_new =
      std::ranges::count(total.warnings, without_numbers(warning), without_numbers) == 0;
  if (is_new && total.warnings.size() < kMostWarnings) total.warnings.push_back(warning);
}

}  // namespace rdmascope::mesh
