#pragma once

#include <algorithm>
#include <csignal>
#include <span>

#include "base/stop.h"
#include "result/result.h"

namespace rdmascope {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnsupported = 3;
/// What `git bisect run` reads as "skip".
constexpr int kExitInconclusive = 125;

inline int exit_code_of(const Fault& fault, const Interrupt& interrupt) {
  switch (fault.kind) {
    case FaultKind::usage: return kExitUsage;
    case FaultKind::unsupported: return kExitUnsupported;
    case FaultKind::interrupted: return 128 + (interrupt.signal() == SIGTERM ? SIGTERM : SIGINT);
    default: return kExitFailed;
  }
}

/// The gravest of them: a signal, then a wrong command line, a failure, something unsupported.
/// In a survey the last counts only when nothing was measured.
inline int exit_code_of(std::span<const result::Result> results, const Interrupt& interrupt,
                        bool is_survey = false) {
  using result::Status;
  const auto has = [&](Status status) {
    return std::ranges::count(results, status, &result::Result::status) > 0;
  };
  if (interrupt.is_raised()) return exit_code_of({.kind = FaultKind::interrupted}, interrupt);
  for (const result::Result& result : results) {
    if (std::ranges::count(result.errors, FaultKind::usage, &Fault::kind) > 0) return kExitUsage;
  }
  if (has(Status::failed) || has(Status::interrupted)) return kExitFailed;
  return has(Status::unsupported) && !(is_survey && has(Status::ok)) ? kExitUnsupported : 0;
}

}  // namespace rdmascope
