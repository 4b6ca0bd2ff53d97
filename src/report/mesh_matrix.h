#pragma once

#include <string>
#include <string_view>

#include "report/views.h"

namespace rdmascope::report {

/// A mesh's matrix as it is shown. Where the data moves one way, a cell's `from` is the end that
/// sends it; otherwise it is the client.
struct ShownMatrix : MeshMatrix {
  explicit ShownMatrix(const Result& result);

  /// In the unit that the caption names.
  std::string text_of(const std::optional<double>& value) const;
  std::string title_of(const Rail& rail) const;

  /// "Gb/s", "round trip p50 in µs"
  std::string caption;
  double scale = 1;
  std::string_view from_role = "client";
  std::string_view to_role = "server";
};

/// The figures by rail and pair, or in a large mesh those of the worst endpoints. Empty without
/// any.
std::string render_matrix(const Result& result, const Style& style);

}  // namespace rdmascope::report
