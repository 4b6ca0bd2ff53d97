#pragma once

#include <set>
#include <span>

#include "app/plan/plan.h"
#include "report/plan_view.h"

namespace rdmascope::app::plan {

/// Judges a plan's runs one by one, and then the whole.
class Checks {
 public:
  explicit Checks(const Interrupt& interrupt) : interrupt_(interrupt) {}

  /// `results` are all that the run gave: none if the plan ended before it.
  void add(const Run& run, std::span<const result::Result> results);

  report::PlanOutcome verdict() const;
  int exit_code() const;
  /// The verdict and every check, as `tool.plan` holds them.
  Json to_json(const std::string& plan_name) const;

 private:
  const Interrupt& interrupt_;
  Json checks_ = Json::array();
  std::set<report::PlanOutcome> outcomes_;
  bool measured_any_ = false;
  bool wanted_two_ends_ = false;
  bool measured_two_ends_ = false;
};

}  // namespace rdmascope::app::plan
