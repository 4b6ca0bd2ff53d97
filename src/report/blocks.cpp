#include "report/blocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/text.h"

namespace rdmascope::report {
namespace {

void add_table_row(std::string_view line, Block& table) {
  const std::vector<std::string> fields = split(line.substr(1), TextTable::kCellMark);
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

std::vector<Block> blocks_of(std::string_view delimited_text) {
  std::vector<Block> blocks(1);
  std::istringstream lines{std::string(delimited_text)};
  for (std::string line; std::getline(lines, line);) {
    const bool is_row = line.starts_with(TextTable::kRowMark);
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

std::string render_origin(const result::Document& document) {
  const Json& tool = document.tool;
  const std::string command =
      fmt::format("{}", fmt::join(tool.value("command", std::vector<std::string>()), " "));
  return fmt::format("{}\nversion {}, started {}\n{}", printable(command),
                     printable(tool.value("version", "unknown")),
                     printable(tool.value("started", "unknown")), render_hosts(document.hosts));
}

}  // namespace rdmascope::report
