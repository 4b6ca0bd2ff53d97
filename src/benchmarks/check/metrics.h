#pragma once

#include "result/metric.h"

namespace rdmascope::benchmarks::check {

inline constexpr Metric kCorrupt{"corrupt", Unit::count, Better::neither, Merge::sum};

inline const result::Declaration kDeclared{
    .metrics = {&kCompleted, &kFailed, &kMessages, &kCorrupt},
    .mesh = result::MatrixCell{&result::kElapsed, "time"}};

}  // namespace rdmascope::benchmarks::check
