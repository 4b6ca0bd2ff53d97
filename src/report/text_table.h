#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rdmascope::report {

/// Whether text may carry a terminal's escapes.
struct Style {
  bool colour = false;
  /// For a page: a table's rows and cells are marked, not aligned. blocks_of reads that.
  bool delimits_cells = false;

  std::string bold(const std::string& text) const { return paint("1", text); }
  std::string red(const std::string& text) const { return paint("1;31", text); }
  std::string yellow(const std::string& text) const { return paint("33", text); }

 private:
  std::string paint(const std::string& code, const std::string& text) const {
    return colour ? "\033[" + code + "m" + text + "\033[0m" : text;
  }
};

/// Colour only on a terminal, and not under NO_COLOR.
Style style_for(int descriptor);

/// Columns as wide as their cells. The first `text_columns` align left, the rest right.
class TextTable {
 public:
  using Row = std::vector<std::string>;
  struct Line {
    Row cells;
    bool is_emphasised = false;
  };

  explicit TextTable(Row headings, size_t text_columns = 1) : text_columns_(text_columns) {
    add_heading(std::move(headings));
  }

  void add(Row cells, bool emphasised = false) { rows_.push_back({std::move(cells), emphasised}); }
  void add_heading(Row cells) { add(std::move(cells), true); }
  /// Leaves a line empty.
  void add_gap() { add({}); }

  std::string render(const Style& style) const;

 private:
  size_t text_columns_;
  std::vector<Line> rows_;
};

/// A table, or else lines of text.
struct Block {
  std::vector<std::string> lines;
  std::vector<TextTable::Line> rows;  // the first is the heading; as many cells in each
  size_t text_columns = 0;
};

/// The style to render a view in for blocks_of.
constexpr Style kDelimited{.delimits_cells = true};

/// Takes a view apart again, so that a page shows the terminal's tables and caveats.
std::vector<Block> blocks_of(std::string_view delimited_text);

}  // namespace rdmascope::report
