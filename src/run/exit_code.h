#pragma once

#include <span>

#include "base/stop.h"
#include "result/result.h"

namespace rdmascope {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnsupported = 3;

int exit_code_of(const Fault& fault, const Interrupt& interrupt);
/// The gravest of them: a signal, then a wrong command line, a failure, something unsupported.
/// In a survey the last counts only when nothing was measured.
int exit_code_of(std::span<const result::Result> results, const Interrupt& interrupt,
                 bool is_survey = false);

}  // namespace rdmascope
