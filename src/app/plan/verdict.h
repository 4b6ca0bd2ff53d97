#pragma once

#include <span>

#include "app/plan/plan.h"

namespace rdmascope::app::plan {

/// Judges a plan's runs one by one, and then the whole.
class Judge {
 public:
  explicit Judge(const Interrupt& interrupt) : interrupt_(interrupt) {}

  /// `results` are all that the run gave: none if the plan ended before it.
  void add(const Run& run, std::span<const result::Result> results);

  /// "pass", "fail", "unsupported" or "interrupted"
  std::string verdict() const;
  int exit_code() const;
  /// The verdict and every check, as `tool.plan` holds them.
  Json to_json(const std::string& plan_name) const;

 private:
  void add_check(const Run& run, std::string text, std::string outcome, const Json& more);
  bool has_outcome(std::string_view outcome) const;

  const Interrupt& interrupt_;
  Json checks_ = Json::array();
  bool measured_any_ = false;
  bool wanted_two_ends_ = false;
  bool measured_two_ends_ = false;
};

}  // namespace rdmascope::app::plan
