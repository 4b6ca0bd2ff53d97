#pragma once

#include "base/units.h"
#include "fuzz/invariant.h"
#include "options/table.h"

namespace rdmascope::fuzz::options {

/// One of each type.
struct Sample {
  enum class Choice { red, green };

  bool flag = false;
  uint16_t narrow = 1;
  uint64_t count = 1;
  uint64_t size = 1;
  Duration time = 1s;
  double number = 1;
  Choice choice = Choice::red;
  std::string text;

  void describe(rdmascope::options::Table& table) {
    table.flag("flag", flag, "");
    table.count("narrow", narrow, "").range(1, 1000).sweep();
    table.count("count", count, "").or_max().sweep();
    table.size("size", size, "").sweep();
    table.duration("time", time, "");
    table.number("number", number, "");
    table.choice("choice", choice, {"red", "green"}, "").sweep();
    table.text("text", "TEXT", text, "");
  }
};

inline void exercise_units(std::string_view text) {
  if (const auto size = parse_size(text))
    require(parse_size(std::to_string(*size)) == size, "a size reads back");
  if (const auto count = parse_count(text))
    require(parse_count(std::to_string(*count)) == count, "a count reads back");
  if (const auto time = parse_duration(text))
    require(*time >= 0s && parse_duration(format_duration(*time)) == time, "a time reads back");
}

inline void exercise_typed(const rdmascope::options::Option& option, std::string_view text) {
  std::vector<Json> points;
  if (!accepts([&] { points = option.parse_points(text); })) return;
  require(!points.empty(), "a value has a point");
  for (const Json& point : points)
    require(accepts([&] { option.check(point); }), "a server takes what a client has parsed");
}

/// The bytes as what a user typed for each option, and as the parameters that a client sent.
inline void exercise(std::string_view bytes) {
  static const auto kOptions = rdmascope::options::describe<Sample>();
  exercise_units(bytes);
  for (const rdmascope::options::Option& option : kOptions) exercise_typed(option, bytes);
  const Json sent = Json::parse(bytes, nullptr, false);
  Sample sample;
  if (!sent.is_object() || !accepts([&] { sample = rdmascope::options::from_json<Sample>(sent); }))
    return;
  require(sample.narrow >= 1 && sample.narrow <= 1000 && sample.time >= 0s, "a value is in range");
}

}  // namespace rdmascope::fuzz::options
