#include "report/text_table.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/text.h"

namespace rdmascope::report {

Style style_for(int descriptor) {
  const char* terminal = std::getenv("TERM");
  const bool is_dumb = terminal != nullptr && std::string_view(terminal) == "dumb";
  return {isatty(descriptor) != 0 && std::getenv("NO_COLOR") == nullptr && !is_dumb};
}

std::string TextTable::delimited() const {
  std::string text;
  for (const Line& row : rows_) {
    text += kRowMark;
    if (row.is_emphasised) text += '!';
    for (size_t column = 0; column < row.cells.size(); ++column) {
      text += {kCellMark, column < text_columns_ ? '<' : '>'};
      text += printable(row.cells[column]);
    }
    text += '\n';
  }
  return text;
}

std::string TextTable::render(const Style& style) const {
  if (style.delimits_cells) return delimited();
  std::vector<size_t> widths;
  for (const Line& row : rows_) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (size_t column = 0; column < row.cells.size(); ++column) {
      widths[column] = std::max(widths[column], display_width(row.cells[column]));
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

}  // namespace rdmascope::report
