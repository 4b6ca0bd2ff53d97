#include <fmt/format.h>

#include "base/text.h"
#include "report/html/drawing.h"
#include "report/text_table.h"

namespace rdmascope::report::html {
namespace {

std::string table_to_html(const Block& table) {
  std::string text = "<div class='wide'><table>\n";
  for (const TextTable::Line& row : table.rows) {
    const char* tag = &row == &table.rows.front() ? "th" : "td";
    text += row.is_emphasised ? "<tr class='strong'>" : "<tr>";
    for (size_t column = 0; column < row.cells.size(); ++column) {
      text +=
          fmt::format("<{0}{1}>{2}</{0}>", tag, column < table.text_columns ? " class='text'" : "",
                      escape(row.cells[column]));
    }
    text += "</tr>\n";
  }
  return text + "</table></div>\n";
}

}  // namespace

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

std::string view_to_html(const std::string& delimited_text) {
  std::string text;
  for (const Block& block : blocks_of(delimited_text)) {
    if (!block.rows.empty()) {
      text += table_to_html(block);
      continue;
    }
    text += "<p>";
    for (const std::string& line : block.lines) text += escape(line) + '\n';
    text += "</p>\n";
  }
  return text;
}

std::string framed(const std::string& title, double width, double height,
                   const std::string& drawing, const std::string& legend) {
  return fmt::format(
      "<figure><figcaption>{0}</figcaption>\n"
      "<svg role='img' aria-label='{0}' viewBox='0 0 {1:.0f} {2:.0f}'>\n{3}</svg>\n"
      "<div class='legend'>{4}</div></figure>\n",
      escape(title), width, height, drawing, legend);
}

std::string label(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escape(text));
}

std::string Pen::classes() const { return fmt::format("c{} d{}", colour % kColours, dashes % 4); }

std::string legend_entry(const Pen& pen, std::string_view name) {
  return fmt::format(
      "<span><svg viewBox='0 0 28 8'><path class='line {}' d='M0 4H28'/></svg>{}</span>",
      pen.classes(), escape(name));
}

}  // namespace rdmascope::report::html
