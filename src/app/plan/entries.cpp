#include "app/plan/entries.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"
#include "options/settings.h"

namespace rdmascope::app::plan {
namespace {

constexpr size_t kMostKeys = 256;
constexpr size_t kMostRuns = 10'000;

// Text pasted from a web page brings spaces that TOML does not take for such.
std::string with_plain_spaces(std::string_view rest) {
  constexpr std::array<std::string_view, 4> kOdd{"\u00a0", "\u202f", "\u200b", "\ufeff"};
  std::string text;
  while (!rest.empty()) {
    const auto* const odd = (rest.front() & 0x80) == 0
                                ? kOdd.end()
                                : std::ranges::find_if(kOdd, [&](std::string_view space) {
                                    return rest.starts_with(space);
                                  });
    text += odd == kOdd.end() ? rest.front() : ' ';
    rest.remove_prefix(odd == kOdd.end() ? 1 : odd->size());
  }
  return text;
}

constexpr size_t kMostKeyParts = 16;
constexpr size_t kDeepestBrackets = 16;

// The place of the last character of the string that starts at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string three(3, quote);
  const bool has_lines = text.substr(start).starts_with(three);
  for (size_t at = start + (has_lines ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!has_lines && (text[at] == quote || text[at] == '\n')) {
      return at;
    } else if (text.substr(at).starts_with(three)) {
      // Its text may end in quotes of its own.
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
  }
  return text.size();
}

// It comes before the parser, which recurses once for each part of a key.
void check_toml_shape(std::string_view text) {
  size_t dots = 0;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
      case '\'': at = end_of_string(text, at); continue;
      case '#': at = std::min(text.find('\n', at), text.size()) - 1; continue;
      case '.': ++dots; break;
      case '[':
      case '{': ++depth; break;
      case ']':
      case '}': depth -= std::min<size_t>(depth, 1); break;
      case '=':
      case ',':
      case '\n': dots = 0; break;
      default: continue;
    }
    if (dots < kMostKeyParts && depth <= kDeepestBrackets) continue;
    const std::string message =
        dots < kMostKeyParts
            ? fmt::format("lists and tables nest deeper than the limit of {}", kDeepestBrackets)
            : fmt::format("a key has more than the limit of {} parts", kMostKeyParts);
    throw LineError(
        static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1,
        usage_error(message,
                    "write key = value under [defaults] or a [[run]], with text in quotes"));
  }
}

toml::table parse_toml(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw LineError(1, usage_error("this is not UTF-8 text", "save the plan as UTF-8, not UTF-16"));
  }
  check_toml_shape(text);
  try {
    return toml::parse(with_plain_spaces(text));
  } catch (const toml::parse_error& error) {
    throw LineError(error.source().begin.line,
                    Error({.kind = FaultKind::usage,
                           .message = "this is not TOML",
                           .cause = std::string(error.description()),
                           .remedy = "write key = value, once for each key, with text and units in "
                                     "straight quotes: size = \"4K\""}));
  }
}

Value value_of(const toml::node& node, const std::string& key) {
  const size_t line = node.source().begin.line;
  if (const auto* text = node.as_string()) return {std::string(trim(text->get())), line};
  if (const auto* flag = node.as_boolean()) return {flag->get() ? "true" : "false", line};
  if (const auto* whole = node.as_integer()) return {std::to_string(whole->get()), line};
  if (const auto* real = node.as_floating_point()) return {fmt::format("{}", real->get()), line};
  throw LineError(line, usage_error(key + " has a value of the wrong kind",
                                    "give text, a number, true or false, or a list of those"));
}

std::string normal_key(const toml::key& key) {
  std::string name = fmt::format("{:.100}", lower_case(trim(key.str())));
  std::ranges::replace(name, '_', '-');
  return name;
}

void add_entry(const toml::key& key, const toml::node& node, Section& section) {
  Entry entry{.key = normal_key(key), .line = key.source().begin.line};
  if (section.entries.size() == kMostKeys) {
    throw LineError(entry.line, usage_error("a table has more than the limit of " +
                                                format_count(kMostKeys, "key"),
                                            "remove those that no benchmark has"));
  }
  if (const Entry* twin = section.find(entry.key)) {
    throw LineError(std::max(entry.line, twin->line),
                    usage_error(entry.key + " is given twice", "remove one"));
  }
  if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) entry.values.push_back(value_of(item, entry.key));
  } else {
    entry.values.push_back(value_of(node, entry.key));
  }
  if (entry.values.empty() && entry.key != "expect") {
    throw LineError(entry.line, usage_error(entry.key + " is an empty list", "give it a value"));
  }
  const auto later = std::ranges::upper_bound(section.entries, entry.line, {}, &Entry::line);
  section.entries.insert(later, std::move(entry));
}

Section section_of(const toml::table& table) {
  Section section{.line = table.source().begin.line};
  for (const auto& [key, node] : table) add_entry(key, node, section);
  return section;
}

void add_table(const std::string& name, const toml::node& node, Sections& sections) {
  options::require_known(name, {"run", "defaults"}, "a plan has no table");
  if (name == "defaults") {
    if (!node.is_table()) throw usage_error("there is only one [defaults]", "use single brackets");
    sections.defaults = section_of(*node.as_table());
  } else if (const auto* runs = node.as_array()) {
    if (runs->size() > kMostRuns) {
      throw usage_error("the plan has more than the limit of " + format_count(kMostRuns, "run"),
                        "split it");
    }
    for (const toml::node& run : *runs) sections.runs.push_back(section_of(*run.as_table()));
  } else {
    sections.runs.push_back(section_of(*node.as_table()));
  }
}

}  // namespace

const std::string& Entry::only() const {
  if (values.size() == 1) return values.front().text;
  throw LineError(line, usage_error(key + " cannot be a list", "give one value"));
}

const Entry* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  return found == entries.end() ? nullptr : &*found;
}

Sections read_sections(std::string_view text) {
  Sections sections;
  const toml::table file = parse_toml(text);
  for (const auto& member : file) {
    const toml::key& key = member.first;
    const toml::node& node = member.second;
    if (node.is_table() || node.is_array_of_tables()) {
      on_line(key.source().begin.line, [&] { add_table(normal_key(key), node, sections); });
    } else {
      add_entry(key, node, sections.top);
    }
  }
  return sections;
}

}  // namespace rdmascope::app::plan
