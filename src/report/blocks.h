#pragma once

#include "report/text.h"

// The terminal's views, taken apart again, so that a page shows the same tables and caveats.
namespace rdmascope::report {

/// A table, or else lines of text.
struct Block {
  std::vector<std::string> lines;
  std::vector<TextTable::Line> rows;  // the first is the heading; as many cells in each
  size_t text_columns = 0;
};

/// The style to render a view in for blocks_of.
constexpr Style kDelimited{.delimits_cells = true};

std::vector<Block> blocks_of(std::string_view delimited_text);

/// The version, the time, the command and the hosts of a run.
std::string render_origin(const result::Document& document);

}  // namespace rdmascope::report
