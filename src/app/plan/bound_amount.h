#pragma once

#include "result/figure.h"

namespace rdmascope::app::plan {

/// The right-hand side of an expectation: "2ms", "390Gb/s", "90%".
struct BoundAmount {
  double value = 0;  // in the figure's own unit
  /// For a bare number that was probably meant in another unit: how it reads, and what to write.
  std::string doubt;
  /// That number makes no sense in the figure's own unit, so nothing can meet it.
  bool is_senseless = false;
};

/// Throws a usage error.
BoundAmount parse_amount(std::string_view text, const result::Figure& figure);

}  // namespace rdmascope::app::plan
