#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <numeric>

namespace rdmascope {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column <= to.size(); ++column) {
      const size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

struct Character {
  char32_t code = 0;
  size_t bytes = 1;
};

// A byte that starts no UTF-8 character reads as NUL.
Character first_character(std::string_view text) {
  constexpr std::array<char32_t, 5> kLowest{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & 0x7fU >> bytes;
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = code << 6 | (next & 0x3fU);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLowest.at(bytes) || code > 0x10ffff || is_surrogate) return {};
  return {code, bytes};
}

// C0 and C1; what breaks a line or turns the direction of text; and two that XML forbids.
bool is_control(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  return code < ' ' || within(0x7f, 0x9f) || code == 0x61c || within(0x200e, 0x200f) ||
         within(0x2028, 0x202e) || within(0x2066, 0x2069) || within(0xfffe, 0xffff);
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lowered;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return upper;
}

std::string join_names(std::vector<std::string> pieces) {
  std::erase(pieces, "");
  return fmt::format("{}", fmt::join(pieces, ", "));
}

std::string list_names(std::span<const std::string> names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  const std::string list = fmt::format("{}", fmt::join(names.first(shown), ", "));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, names.size() - shown);
}

std::string without_numbers(std::string text) {
  std::erase_if(text, [](unsigned char one) { return std::isdigit(one) != 0 || one == ','; });
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    safe += is_control(code) ? "?" : text.substr(0, bytes);
    text.remove_prefix(bytes);
  }
  return safe;
}

std::string printable_lines(std::string_view text) {
  std::string safe;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1))
    safe += printable(text.substr(0, end)) + '\n';
  return safe + printable(text);
}

std::string quoted_for_a_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

size_t display_width(std::string_view text) {
  return static_cast<size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string wrap(std::string_view text, size_t indent, size_t width) {
  std::string wrapped;
  size_t column = indent;
  for (const std::string& word : split(text, ' ')) {
    if (column > indent && column + 1 + display_width(word) > width) {
      wrapped += '\n' + std::string(indent, ' ');
      column = indent;
    } else if (!wrapped.empty()) {
      wrapped += ' ';
      ++column;
    }
    wrapped += word;
    column += display_width(word);
  }
  return wrapped;
}

std::optional<std::string> nearest(std::string_view typed,
                                   const std::vector<std::string>& candidates) {
  const std::string lowered = lower_case(typed);
  std::optional<std::string> best;
  size_t best_distance = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (lowered.size() > 2 * candidate.size() + 2) continue;  // too far, and slow to measure
    const bool abbreviated = lowered.size() >= 3 && candidate.starts_with(lowered);
    const size_t distance = abbreviated ? 1 : edit_distance(lowered, candidate);
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

}  // namespace rdmascope
