#pragma once

#include <string_view>

namespace rdmascope::app::plan {

/// Throws a LineError for a key of too many parts, or lists and tables nested too deep. Call it
/// before the parser, which recurses once for each part of a key.
void check_toml_shape(std::string_view text);

}  // namespace rdmascope::app::plan
