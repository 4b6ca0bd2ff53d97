#include "report/text_table.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "base/text.h"

namespace rdmascope::report {
namespace {

// A delimited row is kRowMark and "!" if it is emphasised, then for each cell kCellMark, "<" or
// ">" for its alignment, and its text. No cell can hold either mark.
constexpr char kRowMark = '\x1e';
constexpr char kCellMark = '\x1f';

std::string delimited(const std::vector<TextTable::Line>& rows, size_t text_columns) {
  std::string text;
  for (const TextTable::Line& row : rows) {
    text += kRowMark;
    if (row.is_emphasised) text += '!';
    for (size_t column = 0; column < row.cells.size(); ++column) {
      text += {kCellMark, column < text_columns ? '<' : '>'};
      text += printable(row.cells[column]);
    }
    text += '\n';
  }
  return text;
}

void add_table_row(std::string_view line, Block& table) {
  const std::vector<std::string> fields = split(line.substr(1), kCellMark);
  if (fields.size() < 2) return;  // a gap
  TextTable::Line row{.is_emphasised = fields[0] == "!"};
  size_t text_columns = 0;
  for (size_t index = 1; index < fields.size(); ++index) {
    const std::string_view field = fields[index];
    if (field.starts_with('<')) ++text_columns;
    // Spaces at the start of a cell show that its step lies within another.
    row.cells.emplace_back(field.substr(std::min<size_t>(field.size(), 1)));
  }
  table.text_columns = std::max(table.text_columns, text_columns);
  table.rows.push_back(std::move(row));
}

// Empty columns at the end go.
void square_off(Block& table) {
  size_t width = 0;
  for (const TextTable::Line& row : table.rows) {
    for (size_t column = width; column < row.cells.size(); ++column) {
      if (!row.cells[column].empty()) width = column + 1;
    }
  }
  for (TextTable::Line& row : table.rows) row.cells.resize(width);
}

}  // namespace

Style style_for(int descriptor) {
  const char* terminal = std::getenv("TERM");
  const bool is_dumb = terminal != nullptr && std::string_view(terminal) == "dumb";
  return {isatty(descriptor) != 0 && std::getenv("NO_COLOR") == nullptr && !is_dumb};
}

std::string TextTable::render(const Style& style) const {
  if (style.delimits_cells) return delimited(rows_, text_columns_);
  std::vector<size_t> widths;
  for (const Line& row : rows_) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (size_t column = 0; column < row.cells.size(); ++column) {
      widths[column] = std::max(widths[column], display_width(printable(row.cells[column])));
    }
  }
  const size_t roomy_width = std::accumulate(widths.begin(), widths.end(), 2 * widths.size()) - 2;
  const std::string gap = roomy_width <= 100 ? "  " : " ";
  std::string text;
  for (const Line& row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const std::string cell = printable(row.cells[column]);
      const std::string padding(widths[column] - display_width(cell), ' ');
      if (column > 0) line += gap;
      line += column < text_columns_ ? cell + padding : padding + cell;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += (row.is_emphasised ? style.bold(line) : line) + '\n';
  }
  return text;
}

std::vector<Block> blocks_of(std::string_view delimited_text) {
  std::vector<Block> blocks(1);
  std::istringstream lines{std::string(delimited_text)};
  for (std::string line; std::getline(lines, line);) {
    const bool is_row = line.starts_with(kRowMark);
    const bool continues = is_row ? blocks.back().lines.empty() : blocks.back().rows.empty();
    if (line.empty() || !continues) blocks.emplace_back();
    if (is_row) {
      add_table_row(line, blocks.back());
    } else if (!line.empty()) {
      blocks.back().lines.push_back(printable(line));
    }
  }
  std::erase_if(blocks,
                [](const Block& block) { return block.lines.empty() && block.rows.empty(); });
  for (Block& block : blocks) square_off(block);
  return blocks;
}

}  // namespace rdmascope::report
