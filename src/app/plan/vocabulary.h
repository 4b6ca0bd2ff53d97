#pragma once

#include <string>
#include <vector>

namespace rdmascope::app::plan {

/// The figures that a benchmark can give, so that a misspelt one is caught before anything runs.
struct Vocabulary {
  std::vector<std::string> client_steps;
  std::vector<std::string> server_steps;
  std::vector<std::string> metrics;
};

/// Those that a plan can run.
std::vector<std::string> benchmark_names();
Vocabulary vocabulary_of(std::string_view benchmark);

/// Throws a usage error, "<complaint> '<word>'", with the nearest known word as its remedy.
void require_known(const std::string& word, const std::vector<std::string>& known,
                   const std::string& complaint);

}  // namespace rdmascope::app::plan
