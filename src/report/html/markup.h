#pragma once

#include <string>
#include <string_view>

namespace rdmascope::report::html {

/// Safe inside an element and inside a quoted attribute. All text from a result goes through it.
std::string escape(std::string_view text);

/// The tables and paragraphs of a view that was rendered in kDelimited.
std::string view_to_html(const std::string& delimited_text);

/// A chart in its frame. `drawing` and `legend` are markup; the title is text.
std::string framed(const std::string& title, double width, double height,
                   const std::string& drawing, const std::string& legend = "");

/// Text at a place in a drawing; `anchor` is "start", "middle" or "end".
std::string label(double x, double y, const char* anchor, std::string_view text);

/// How one series is told from the others.
struct Pen {
  size_t colour = 0;
  size_t dashes = 0;

  static constexpr size_t kColours = 8;
  std::string classes() const;
};

std::string legend_entry(const Pen& pen, std::string_view name);

}  // namespace rdmascope::report::html
