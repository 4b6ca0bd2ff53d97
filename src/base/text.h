#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rdmascope {

constexpr std::string_view kVersion = RDMASCOPE_VERSION;

std::string_view trim(std::string_view text);
/// The trimmed pieces between separators, empty ones too.
std::vector<std::string> split(std::string_view text, char separator);
/// The number that all of `text` spells, without a unit; nothing if there is none that fits.
template <typename Number, typename... Base>
std::optional<Number> parse_plain(std::string_view text, Base... base) {
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// The pieces that are not empty, with commas between.
std::string join_names(std::vector<std::string> pieces);
/// "a, b, c and 13 more"
std::string list_names(std::span<const std::string> names, size_t most = 16);
/// What is left to tell two texts apart that may differ in a count, a port or an address.
std::string without_numbers(std::string text);
/// For text from a peer or a file that goes to a terminal or a page: with '?' for each control
/// character, those of direction too, and for each byte that is not UTF-8.
std::string printable(std::string_view text);
/// The same, but it keeps the newlines.
std::string printable_lines(std::string_view text);
/// In single quotes.
std::string quoted_for_a_shell(std::string_view text);
/// Columns on a terminal, taking each UTF-8 character as one.
size_t display_width(std::string_view text);
/// Breaks at spaces so that no line passes `width`. The text starts at column `indent`, and so do
/// the lines after its first.
std::string wrap(std::string_view text, size_t indent, size_t width = 100);
/// The candidate that `typed` is most likely a misspelling of.
std::optional<std::string> nearest(std::string_view typed,
                                   const std::vector<std::string>& candidates);

}  // namespace rdmascope
