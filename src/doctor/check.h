#pragma once

#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace rdmascope::doctor {

enum class Verdict { ok, warning, failed, skipped, unknown };

/// One thing that was looked at. Whatever the verdict, the fault's message says what was found.
struct Check {
  std::string name;
  Verdict verdict = Verdict::ok;
  Fault fault;

  static Check passed(std::string name, std::string finding, std::string advice = "") {
    return {
        std::move(name), Verdict::ok, {.message = std::move(finding), .remedy = std::move(advice)}};
  }

  static Check warned(std::string name, std::string finding, std::string remedy) {
    return {std::move(name),
            Verdict::warning,
            {.message = std::move(finding), .remedy = std::move(remedy)}};
  }

  static Check skipped(std::string name, std::string why) {
    return {std::move(name), Verdict::skipped, {.message = std::move(why)}};
  }

  /// It could not be looked at, so it is neither sound nor broken.
  static Check unknown(std::string name, std::string why, std::string remedy = "") {
    return {std::move(name),
            Verdict::unknown,
            {.message = std::move(why), .remedy = std::move(remedy)}};
  }

  /// With the diagnosis that a benchmark would give.
  static Check failed(std::string name, Fault fault);
};

using Checks = std::vector<Check>;

/// As it stands in a result's `details.checks`.
Json check_to_json(const Check& check);
/// As a server sends it, with the whole fault.
Json check_to_message(const Check& check);
Check check_from_message(const Json& entry);

}  // namespace rdmascope::doctor
