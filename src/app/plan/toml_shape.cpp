#include "app/plan/toml_shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/plan/entries.h"

namespace rdmascope::app::plan {
namespace {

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

}  // namespace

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

}  // namespace rdmascope::app::plan
