#include "options/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rdmascope::options {
namespace {

std::string what_it_takes(const Option& option) {
  const auto bounded = [&](std::string_view what) {
    std::string text(what);
    if (option.minimum > 0) text += ", at least " + option.format(option.minimum);
    if (option.maximum != kMax) text += ", at most " + option.format(option.maximum);
    if (option.takes_max) text += ", or max";
    if (option.sweeps) text += "; or a list (1,2,4) or a doubling range (8..64)";
    return text;
  };
  switch (option.type) {
    case Type::flag: return "true or false";
    case Type::count: return bounded("a whole number");
    case Type::size: return bounded("a size such as 4096, 4K or 1G");
    case Type::duration: return bounded("a time such as 500ms, 2s or 1m");
    case Type::number: return "a number that is not negative";
    case Type::choice: return fmt::format("one of {}", fmt::join(option.choices, ", "));
    case Type::text: break;
  }
  return "some text";
}

Error bad_value(const Option& option, std::string_view typed) {
  std::string remedy = "give " + what_it_takes(option);
  if (const auto meant = nearest(typed, option.choices)) remedy += "; did you mean " + *meant + "?";
  return usage_error(fmt::format("{} cannot be '{:.60}'", option.title(), typed), remedy);
}

bool accepts(const Option& option, const Json& value) {
  switch (option.type) {
    case Type::flag: return value.is_boolean();
    case Type::number: return value.is_number() && std::isfinite(value.get<double>()) && value >= 0;
    case Type::text: return value.is_string();
    case Type::choice:
      return value.is_string() && std::ranges::count(option.choices, value.get<std::string>()) > 0;
    default: break;
  }
  if (value.is_string()) return option.takes_max && value == "max";
  if (!value.is_number_unsigned() && !(value.is_number_integer() && value >= 0)) return false;
  return value.get<uint64_t>() >= option.minimum && value.get<uint64_t>() <= option.maximum;
}

// Null when the text is not of the type.
Json read_value(Type type, std::string_view text) {
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  switch (type) {
    case Type::flag: return text == "true" || text == "false" ? Json(text == "true") : Json();
    case Type::count: return or_null(parse_count(text));
    case Type::size: return or_null(parse_size(text));
    case Type::number:
      if (text.ends_with('%')) text.remove_suffix(1);
      return or_null(parse_plain<double>(text));
    case Type::duration: {
      const auto duration = parse_duration(text);
      return duration ? Json(nanoseconds(*duration)) : Json();
    }
    default: return text.empty() ? Json() : Json(text);
  }
}

void append_doublings(uint64_t first, uint64_t last, std::vector<Json>& points) {
  for (uint64_t point = first; point < last; point = std::max<uint64_t>(1, point * 2)) {
    points.emplace_back(point);
    if (point > kMax / 2) break;
  }
  points.emplace_back(last);
}

}  // namespace

Option& Option::range(uint64_t lowest, uint64_t highest) {
  minimum = lowest;
  maximum = highest;
  return *this;
}

Option& Option::or_max() {
  takes_max = true;
  if (value == kMax) value = "max";
  return *this;
}

std::string Option::key() const {
  std::string underscored = name;
  std::ranges::replace(underscored, '-', '_');
  return type == Type::duration ? underscored + "_ns" : underscored;
}

Json Option::parse(std::string_view text) const {
  if (takes_max && trim(text) == "max") return "max";
  Json parsed = read_value(type, type == Type::text ? text : trim(text));
  if (!accepts(*this, parsed)) throw bad_value(*this, text);
  return parsed;
}

std::vector<Json> Option::parse_points(std::string_view text) const {
  if (!sweeps) return std::vector<Json>(1, parse(text));
  std::vector<Json> points;
  for (const std::string& item : split(text, ',')) {
    // "1,000" would otherwise run the two points 1 and 0.
    if (item.size() == 3 && item.starts_with("00")) throw bad_value(*this, text);
    const size_t dots = item.find("..");
    if (dots == std::string::npos) {
      points.push_back(parse(item));
      continue;
    }
    const Json first = parse(item.substr(0, dots));
    const Json last = parse(item.substr(dots + 2));
    if (!first.is_number() || !last.is_number() || first > last) throw bad_value(*this, item);
    append_doublings(first, last, points);
  }
  return points;
}

void Option::check(const Json& candidate) const {
  if (!accepts(*this, candidate)) {
    throw bad_value(*this, candidate.dump(-1, ' ', true, Json::error_handler_t::replace));
  }
}

std::string Option::format(const Json& shown) const {
  if (shown.is_string()) return shown;
  if (type == Type::duration) return format_duration(Duration(shown.get<int64_t>()));
  if (type != Type::size) return shown.dump();
  const auto bytes = shown.get<uint64_t>();
  for (const auto& [factor, suffix] : {std::pair{kGiB, 'G'}, {kMiB, 'M'}, {kKiB, 'K'}}) {
    if (bytes > 0 && bytes % factor == 0) return std::to_string(bytes / factor) + suffix;
  }
  return std::to_string(bytes);
}

Option& Table::append(Type type, std::string name, std::string value_name, std::string help,
                      std::vector<std::string> choices) {
  constexpr size_t kUsualOptions = 64;
  options_.reserve(kUsualOptions);
  if (type == Type::choice) value_name = fmt::format("{}", fmt::join(choices, "|"));
  const Refers refers_to = value_name == "FILE" ? Refers::file : Refers::nothing;
  return options_.emplace_back(Option{.name = std::move(name),
                                      .help = std::move(help),
                                      .type = type,
                                      .value_name = std::move(value_name),
                                      .choices = std::move(choices),
                                      .refers_to = refers_to});
}

const Json* Table::given(const Option& option) const {
  if (source_ == nullptr) return nullptr;
  const auto found = source_->find(option.key());
  return found == source_->end() ? nullptr : &*found;
}

size_t Table::index_of(const Option& option, const Json& name) {
  return static_cast<size_t>(std::ranges::find(option.choices, name.get<std::string>()) -
                             option.choices.begin());
}

Json values_of(const Description& description) {
  Json values = Json::object();
  for (const Option& option : description) {
    if (!option.value.is_null()) values[option.key()] = option.value;
  }
  return values;
}

Json replace_local(const Description& description, Json parameters, const Json& own) {
  for (const Option& option : description) {
    if (option.is_local) parameters.erase(option.key());
  }
  parameters.update(own);
  return parameters;
}

void check(const Description& description, const Json& parameters) {
  for (const Option& option : description) {
    if (const auto found = parameters.find(option.key()); found != parameters.end()) {
      option.check(*found);
    }
  }
}

}  // namespace rdmascope::options
