#pragma once

#include <variant>

#include "catalog/naming.h"

namespace rdmascope::report {

// What a view gives: lines and tables, of plain text from any source. Only the writers at the end
// know of widths, colours and markup, and they make every character safe for their format.

enum class Tone { plain, bold, red, yellow };

/// Without text it parts what is above it from what is below.
struct Line {
  std::string text;
  /// Set if a terminal may break it, for the lines after its first.
  std::optional<size_t> indent;
  Tone tone = Tone::plain;
  /// A word before it, such as "warning:".
  std::string label;
  Tone label_tone = Tone::plain;
};

inline Line paragraph(std::string text, size_t indent) { return {std::move(text), indent}; }
inline Line title(std::string text, size_t indent = 0) {
  return {std::move(text), indent, Tone::bold};
}
inline Line labelled(std::string label, Tone tone, std::string text,
                     std::optional<size_t> indent = {}) {
  return {std::move(text), indent, Tone::plain, std::move(label), tone};
}
/// One of a list, under the line before.
inline Line item(std::string text, Tone tone = Tone::plain) {
  return {std::move(text), 4, tone, " "};
}

/// Columns as wide as their cells. The first `text_columns` align left, the rest right.
struct TextTable {
  struct Entry {
    Row cells;
    bool is_emphasised = false;
  };

  explicit TextTable(Row headings, size_t left_columns = 1) : text_columns(left_columns) {
    add_heading(std::move(headings));
  }
  void add(Row cells, bool emphasised = false) { rows.push_back({std::move(cells), emphasised}); }
  void add_heading(Row cells) { add(std::move(cells), true); }
  /// Leaves a line empty.
  void add_gap() { add({}); }
  /// On a terminal, with the wider gaps between its columns.
  size_t width() const;

  size_t text_columns;
  std::vector<Entry> rows;
  /// Its last column is drawn in characters, and so is only for a terminal.
  bool ends_in_bars = false;
};

struct Blocks {
  Blocks() = default;
  // NOLINTBEGIN(google-explicit-constructor): a view adds lines and tables alike
  Blocks(Line line) { items.emplace_back(std::move(line)); }
  Blocks(TextTable table) { items.emplace_back(std::move(table)); }
  // NOLINTEND(google-explicit-constructor)

  bool empty() const { return items.empty(); }
  Blocks& operator+=(Blocks more) {
    std::ranges::move(more.items, std::back_inserter(items));
    return *this;
  }

  std::vector<std::variant<Line, TextTable>> items;
};

inline Blocks operator+(Blocks first, Blocks second) {
  return std::move(first += std::move(second));
}
inline Row operator+(Row first, const Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}
/// With an empty line before them, if there are any.
inline Blocks apart(Blocks blocks) { return blocks.empty() ? blocks : Line() + std::move(blocks); }

/// With colour only if `descriptor` is a terminal, and not under NO_COLOR.
std::string to_text(const Blocks& blocks, int descriptor);
void print(const Blocks& blocks, std::FILE* stream);
std::string to_markdown(const Blocks& blocks);
std::string to_html(const Blocks& blocks);

std::string markdown_text(std::string_view text);
/// Safe inside an element and inside a quoted attribute, of HTML or XML.
std::string escape(std::string_view text);

}  // namespace rdmascope::report
