#include "report/blocks.h"

#include <unistd.h>

#include <numeric>

#include "base/text.h"

namespace rdmascope::report {
namespace {

constexpr size_t kTerminalWidth = 100;

std::string painted(const std::string& text, Tone tone, bool has_colour) {
  constexpr std::array kCodes{"", "1", "1;31", "33"};
  if (!has_colour || tone == Tone::plain) return text;
  return fmt::format("\033[{}m{}\033[0m", kCodes.at(static_cast<size_t>(tone)), text);
}

std::vector<size_t> widths_of(const TextTable& table) {
  std::vector<size_t> widths;
  for (const auto& [cells, is_emphasised] : table.rows) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], display_width(printable(cells[column])));
  }
  return widths;
}

std::string text_of(const TextTable& table, bool has_colour) {
  const std::vector<size_t> widths = widths_of(table);
  const std::string gap = table.width() <= kTerminalWidth ? "  " : " ";
  std::string text;
  for (const auto& [cells, is_emphasised] : table.rows) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string cell = printable(cells[column]);
      const std::string padding(widths[column] - display_width(cell), ' ');
      if (column > 0) line += gap;
      line += column < table.text_columns ? cell + padding : padding + cell;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += painted(line, is_emphasised ? Tone::bold : Tone::plain, has_colour) + '\n';
  }
  return text;
}

std::string text_of(const Line& line, bool has_colour) {
  const std::string text =
      line.indent ? wrap(printable(line.text), *line.indent) : printable(line.text);
  const std::string label =
      line.label.empty() ? "" : painted(printable(line.label), line.label_tone, has_colour) + ' ';
  return label + painted(text, line.tone, has_colour) + '\n';
}

/// As a page has them: no gaps, no bars, no empty columns at the end, and as many cells in each.
std::vector<TextTable::Entry> squared_rows(const TextTable& table) {
  std::vector<TextTable::Entry> rows;
  size_t width = 0;
  for (TextTable::Entry row : table.rows) {
    if (row.cells.empty()) continue;
    if (table.ends_in_bars) row.cells.pop_back();
    for (size_t column = width; column < row.cells.size(); ++column) {
      if (!row.cells[column].empty()) width = column + 1;
    }
    rows.push_back(std::move(row));
  }
  for (TextTable::Entry& row : rows) row.cells.resize(width);
  return rows;
}

/// Writes each table, and each stretch of lines between gaps and tables.
std::string write_page(const Blocks& blocks, std::string (*write_table)(const TextTable&),
                       std::string (*write_lines)(const Row&)) {
  std::string text;
  Row lines;
  const Blocks ended = blocks + Line();
  for (const auto& block : ended.items) {
    const Line* line = std::get_if<Line>(&block);
    if (line != nullptr && !(line->label + line->text).empty()) {
      lines.push_back(line->label.empty() ? line->text : line->label + ' ' + line->text);
      continue;
    }
    if (!lines.empty()) text += write_lines(std::exchange(lines, {}));
    if (line == nullptr) text += write_table(std::get<TextTable>(block));
  }
  return text;
}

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

std::string markdown_table(const TextTable& table) {
  std::string text;
  for (const auto& [cells, is_emphasised] : squared_rows(table)) {
    const bool is_heading = text.empty();
    for (const std::string& cell : cells) {
      const std::string content = markdown_text(cell);
      const char* stars = is_emphasised && !is_heading && !content.empty() ? "**" : "";
      // Spaces at the start of a cell show that its step lies within another.
      const char* indent = cell.starts_with(' ') && !content.empty() ? "&emsp;" : "";
      text += fmt::format("| {0}{1}{2}{1} ", indent, stars, content);
    }
    text += "|\n";
    if (!is_heading) continue;
    for (size_t column = 0; column < cells.size(); ++column)
      text += column < table.text_columns ? "|---" : "|--:";
    text += "|\n";
  }
  return '\n' + text;
}

std::string markdown_lines(const Row& lines) {
  std::string text = "\n";
  for (const std::string& line : lines)
    text += markdown_text(line) + (&line == &lines.back() ? "\n" : "  \n");
  return text;
}

std::string html_table(const TextTable& table) {
  std::string text;
  for (const auto& [cells, is_emphasised] : squared_rows(table)) {
    const char* tag = text.empty() ? "th" : "td";
    text += is_emphasised ? "<tr class='strong'>" : "<tr>";
    for (size_t column = 0; column < cells.size(); ++column) {
      text +=
          fmt::format("<{0}{1}>{2}</{0}>", tag, column < table.text_columns ? " class='text'" : "",
                      escape(cells[column]));
    }
    text += "</tr>\n";
  }
  return "<div class='wide'><table>\n" + text + "</table></div>\n";
}

std::string html_lines(const Row& lines) {
  std::string text = "<p>";
  for (const std::string& line : lines) text += escape(line) + '\n';
  return text + "</p>\n";
}

}  // namespace

size_t TextTable::width() const {
  const std::vector<size_t> widths = widths_of(*this);
  return std::accumulate(widths.begin(), widths.end(), 2 * widths.size()) - 2;
}

std::string to_text(const Blocks& blocks, int descriptor) {
  const char* terminal = std::getenv("TERM");
  const bool is_dumb = terminal != nullptr && std::string_view(terminal) == "dumb";
  const bool has_colour = isatty(descriptor) != 0 && std::getenv("NO_COLOR") == nullptr && !is_dumb;
  std::string text;
  for (const auto& block : blocks.items)
    text += std::visit([&](const auto& one) { return text_of(one, has_colour); }, block);
  return text;
}

void print(const Blocks& blocks, std::FILE* stream) {
  std::fputs(to_text(blocks, fileno(stream)).c_str(), stream);
  std::fflush(stream);
}

std::string to_markdown(const Blocks& blocks) {
  return write_page(blocks, markdown_table, markdown_lines);
}

std::string to_html(const Blocks& blocks) { return write_page(blocks, html_table, html_lines); }

std::string markdown_text(std::string_view original) {
  const std::string text = printable(trim(original));
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    if (could_be_markup(text, at)) escaped += '\\';
    escaped += text[at];
  }
  return escaped;
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace rdmascope::report
