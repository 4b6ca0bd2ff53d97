#include "datapath/mix.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "datapath/workload.h"

namespace rdmascope::datapath {
namespace {

constexpr size_t kMostMixEntries = 64;

Mix::Entry parse_entry(const std::string& text, std::string_view option) {
  const auto refusal = [&](const std::string& remedy) {
    return usage_error(fmt::format("{} cannot have '{:.60}'", option, text), remedy);
  };
  const std::vector<std::string> repeated = split(text, '*');
  const std::vector<std::string> parts = split(repeated.front(), ':');
  const std::string name = lower_case(parts.front());
  const auto* traits = std::ranges::find(kOperations, name, &OperationTraits::name);
  if (traits == kOperations.end()) {
    throw refusal(
        fmt::format("start each entry with one of {}", fmt::join(names_in(kOperations), ", ")));
  }
  Mix::Entry entry{{static_cast<Operation>(traits - kOperations.begin())}};
  constexpr uint64_t kNoSize = UINT64_MAX;
  const uint64_t size = parts.size() == 2   ? parse_size(parts[1]).value_or(kNoSize)
                        : entry.is_atomic() ? 8
                                            : kNoSize;
  const uint64_t count = repeated.size() == 2 ? parse_count(repeated[1]).value_or(0) : 1;
  if (size == kNoSize || parts.size() > 2 || repeated.size() > 2 || count == 0)
    throw refusal("write OP:SIZE or OP:SIZE*COUNT, as in write:64K*7,write-imm:256");
  if (size > kGiB) throw refusal("give a size of at most 1G");
  if (entry.is_atomic() && size != 8) throw refusal("an atomic has 8 bytes: leave its size out");
  entry.size = static_cast<uint32_t>(size);
  entry.count = static_cast<uint32_t>(std::min<uint64_t>(count, Mix::kLongestPeriod + 1));
  return entry;
}

}  // namespace

Mix::Mix(const std::string& text, std::string_view option) {
  for (const std::string& part : split(text, ',')) {
    const Entry& entry = entries_.emplace_back(parse_entry(part, option));
    if (entries_.size() > kMostMixEntries || period() + entry.count > kLongestPeriod) {
      throw usage_error(fmt::format("{} is too long", option),
                        fmt::format("give at most {} entries, with {} messages in all",
                                    kMostMixEntries, format_count(kLongestPeriod)));
    }
    for (uint32_t repeat = 0; repeat < entry.count; ++repeat) {
      receives_before_.push_back(static_cast<uint32_t>(receiving_.size()));
      if (entry.takes_receive()) receiving_.push_back(static_cast<uint32_t>(period()));
      entry_at_.push_back(static_cast<uint8_t>(entries_.size() - 1));
    }
  }
}

unsigned Mix::operations() const {
  unsigned all = 0;
  for (const Entry& entry : entries_) all |= set_of(entry.op);
  return all;
}

uint32_t Mix::largest_size() const { return std::ranges::max(entries_, {}, &Entry::size).size; }

double Mix::mean_size() const {
  uint64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += uint64_t{entry.size} * entry.count;
  return static_cast<double>(bytes) / static_cast<double>(period());
}

uint64_t Mix::count_before(size_t entry, uint64_t number) const {
  uint64_t start = 0;
  for (size_t earlier = 0; earlier < entry; ++earlier) start += entries_[earlier].count;
  const uint64_t count = entries_.at(entry).count;
  return number / period() * count + std::clamp(number % period(), start, start + count) - start;
}

}  // namespace rdmascope::datapath
