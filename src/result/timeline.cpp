#include "result/timeline.h"

namespace rdmascope::result {
namespace {

uint64_t length_of_gap(const Json& gap) { return gap.at("length_ns").get<uint64_t>(); }

Json row_to_json(const Interval& row) {
  Json entry{{"start_ns", row.start_ns}, {"length_ns", row.length_ns}, {"messages", row.messages}};
  if (row.measured_ns > 0) {
    entry.update({{"measured_ns", row.measured_ns},
                  {"messages_per_second", row.messages_per_second},
                  {"lowest_messages_per_second", row.lowest_messages_per_second}});
  }
  if (row.max_ns > 0)
    entry.update({{"p50_ns", row.p50_ns}, {"p99_ns", row.p99_ns}, {"max_ns", row.max_ns}});
  if (!row.counters.empty()) entry["counters"] = row.counters;
  return entry;
}

}  // namespace

void add_counters(Json& total, const Json& more) {
  for (const auto& side : more.items()) {
    for (const auto& counter : side.value().items()) {
      Json& known = total[side.key()][counter.key()];
      known = (known.is_number() ? known.get<uint64_t>() : 0) + counter.value().get<uint64_t>();
    }
  }
}

void Interval::take_in(const Interval& next) {
  if (next.measured_ns > 0) {
    const double weight =
        static_cast<double>(next.measured_ns) / static_cast<double>(measured_ns + next.measured_ns);
    messages_per_second += weight * (next.messages_per_second - messages_per_second);
    if (measured_ns == 0 || next.lowest_messages_per_second < lowest_messages_per_second)
      lowest_messages_per_second = next.lowest_messages_per_second;
  }
  length_ns = next.start_ns + next.length_ns - start_ns;
  measured_ns += next.measured_ns;
  messages += next.messages;
  p50_ns = std::max(p50_ns, next.p50_ns);
  p99_ns = std::max(p99_ns, next.p99_ns);
  max_ns = std::max(max_ns, next.max_ns);
  add_counters(counters, next.counters);
}

void Timeline::add(const Interval& interval) {
  if (!rows_.empty() && in_last_row_ < in_a_row_) {
    ++in_last_row_;
    return rows_.back().take_in(interval);
  }
  if (rows_.size() == kMostRows) {
    for (size_t row = 0; row < kMostRows / 2; ++row) {
      rows_[row] = Interval(rows_[2 * row]);
      rows_[row].take_in(rows_[2 * row + 1]);
    }
    rows_.resize(kMostRows / 2);
    in_a_row_ *= 2;
  }
  rows_.push_back(interval);
  in_last_row_ = 1;
}

Json Timeline::describe() const {
  Json described{{"intervals_in_a_row", in_a_row_}, {"rows", Json::array()}};
  for (const Interval& row : rows_) described["rows"].push_back(row_to_json(row));
  return described;
}

std::vector<Interval> Timeline::rows_in(const Result& result) {
  std::vector<Interval> rows;
  const Json timeline = result.details.value("timeline", Json());
  if (!timeline.is_object()) return rows;
  for (const Json& entry : timeline.value("rows", Json::array())) {
    if (!entry.is_object()) continue;
    const auto number = [&](const char* key) {
      return std::clamp(number_in(entry, key).value_or(0), 0.0, 1e18);
    };
    const auto whole = [&](const char* key) { return static_cast<uint64_t>(number(key)); };
    rows.push_back({whole("start_ns"), whole("length_ns"), whole("measured_ns"), whole("messages"),
                    number("messages_per_second"), number("lowest_messages_per_second"),
                    whole("p50_ns"), whole("p99_ns"), whole("max_ns"),
                    entry.value("counters", Json::object())});
  }
  return rows;
}

void Gaps::add(Json gap) {
  ++count_;
  listed_.push_back(std::move(gap));
  if (listed_.size() > kMostListed)
    listed_.erase(std::ranges::min_element(listed_, {}, length_of_gap));
}

void Gaps::write_into(Result& result, const Metric& count, const Metric& longest) const {
  result.set(count, count_);
  result.set(longest,
             listed_.empty() ? 0 : length_of_gap(std::ranges::max(listed_, {}, length_of_gap)));
  result.details[count.name] = listed_;
}

std::vector<Json> gaps_in(const Result& result, const Metric& count) {
  std::vector<Json> gaps;
  for (const Json& gap : result.details.value(std::string(count.name), Json::array())) {
    if (gap.is_object() && number_in(gap, "start_ns") >= 0 && number_in(gap, "length_ns") >= 0)
      gaps.push_back(gap);
  }
  return gaps;
}

}  // namespace rdmascope::result
