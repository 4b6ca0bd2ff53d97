#pragma once

#include "base/error.h"
#include "result/document.h"

namespace rdmascope::result {

// Between results and the JSON of their file.

/// A step as a file has it. Without samples it has only the first four.
struct StepEntry {
  explicit StepEntry(const Step& step = {});

  std::string name;
  Side side;
  uint64_t count;
  uint64_t failed;
  std::optional<uint64_t> span_ns;
  std::optional<Json> sum_ns;  // past 64 bits it is a floating-point number
  std::optional<uint64_t> min_ns;
  std::optional<double> mean_ns;
  std::optional<double> stddev_ns;
  std::optional<uint64_t> p50_ns;
  std::optional<uint64_t> p90_ns;
  std::optional<uint64_t> p99_ns;
  std::optional<uint64_t> p999_ns;
  std::optional<uint64_t> max_ns;
  std::vector<std::pair<uint64_t, uint64_t>> histogram;
  SPARSE_FIELDS(name, side, count, failed, span_ns, sum_ns, min_ns, mean_ns, stddev_ns, p50_ns,
                p90_ns, p99_ns, p999_ns, max_ns, histogram)
};

Json to_json(const Result& result);
Json to_json(const Document& document);
/// Throws for what is malformed.
Document document_from_json(const Json& file);

/// Reads a file of this or an earlier format. Throws a usage error that names the file, also
/// for one past the limits in docs/results.md.
Document read_document(const std::string& path);

/// Indented, but with each list of numbers on one line, and a final newline.
std::string to_text(const Json& value);

}  // namespace rdmascope::result
