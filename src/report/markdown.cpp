#include <fmt/format.h>

#include <cctype>

#include "base/text.h"
#include "report/formats.h"
#include "report/plan_view.h"
#include "report/views.h"

namespace rdmascope::report {
namespace {

bool could_be_markup(std::string_view text, size_t at) {
  const auto is_word = [&](size_t index) {
    return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
  };
  switch (text[at]) {
    case '_': return !is_word(at - 1) || !is_word(at + 1);
    case ':': return text.substr(at).starts_with("://") || at == 0;
    case '-':
    case '+':
    case '=': return at == 0 && text.size() > 1;
    case '.':
    case ')':  // a numbered list, or a bare link
      return (text.find_first_not_of("0123456789") == at && !is_word(at + 1)) ||
             text.substr(0, at).ends_with("www");
    default: return std::string_view("\\`*[]<>|&~#$@").find(text[at]) != std::string_view::npos;
  }
}

std::string markdown_text(std::string_view original) {
  const std::string text = printable(trim(original));
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    if (could_be_markup(text, at)) escaped += '\\';
    escaped += text[at];
  }
  return escaped;
}

std::string markdown_table(const Block& table) {
  std::string text;
  for (const TextTable::Line& row : table.rows) {
    const bool is_heading = text.empty();
    for (const std::string& cell : row.cells) {
      const std::string content = markdown_text(cell);
      const char* stars = row.is_emphasised && !is_heading && !content.empty() ? "**" : "";
      const char* indent = cell.starts_with(' ') && !content.empty() ? "&emsp;" : "";
      text += fmt::format("| {0}{1}{2}{1} ", indent, stars, content);
    }
    text += "|\n";
    if (!is_heading) continue;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      text += column < table.text_columns ? "|---" : "|--:";
    }
    text += "|\n";
  }
  return text;
}

std::string markdown_blocks(const std::string& delimited_text) {
  std::string text;
  for (const Block& block : blocks_of(delimited_text)) {
    text += '\n' + markdown_table(block);
    for (const std::string& line : block.lines) {
      text += markdown_text(line) + (&line == &block.lines.back() ? "\n" : "  \n");
    }
  }
  return text;
}

}  // namespace

std::string render_markdown(std::span<const NamedRun> runs) {
  std::string text = "# rdmascope report\n";
  for (const auto& [name, document] : runs) {
    text += "\n## " + markdown_text(name) + '\n';
    text += markdown_blocks(render_origin(document));
    text += markdown_blocks(render_plan(document, kDelimited));
    text += markdown_blocks(render_tables(document.results, kDelimited));
    text += markdown_blocks(render_problems(document.results, kDelimited));
    text += markdown_blocks(render_mesh_verdicts(document.results, kDelimited));
  }
  return text;
}

}  // namespace rdmascope::report
