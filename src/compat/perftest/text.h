#pragma once

#include "compat/perftest/figures.h"
#include "compat/perftest/queue_pairs.h"

// What perftest 25.01 prints, to the space, and its JSON file.
namespace rdmascope::compat::perftest {

std::string rule();
/// The line that perftest starts with if it will find no peak, or nothing.
std::string peak_notice(const Test& test);
std::string waiting_banner();
std::string settings_text(const Test& test, const Setup& setup);
/// `whose` is "local" or "remote".
std::string addresses_text(const Test& test, const char* whose, const std::vector<Key>& keys);
/// With the rule above it.
std::string heading(const Test& test);

/// One size's figures: as a line of the table, or under --output their mean, and as the `results`
/// of the JSON file.
struct Row {
  std::string text;
  std::string json;
};
Row bandwidth_row(const Test& test, const Report& report, double cpu_percent);
/// `samples` are in the order in which they came, in microseconds or cycles, and halved where
/// perftest halves them.
Row latency_row(const Test& test, uint32_t size, const std::vector<double>& samples);
Row timed_latency_row(const Test& test, uint32_t size, uint64_t round_trips, double cpu_percent);
/// For --report-both. `whose` is "Local" or "Remote".
std::string direction_heading(const Test& test, const char* whose);

std::string json_file(const Test& test, const Setup& setup, const Row& row);

}  // namespace rdmascope::compat::perftest
