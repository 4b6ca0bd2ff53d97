#pragma once

#include <string>
#include <string_view>

#include "report/views.h"

namespace rdmascope::report {

/// A mesh's matrix as it is shown. Where the data moves one way, a cell's `from` is the end that
/// sends it; otherwise it is the client.
struct ShownMatrix : MeshMatrix {
  explicit ShownMatrix(const Result& result);

  std::string_view from_role = "client";
  std::string_view to_role = "server";
};

/// The figures by pair, or in a large mesh those of the worst endpoints. Empty without any.
std::string render_matrix(const Result& result, const Style& style);

}  // namespace rdmascope::report
