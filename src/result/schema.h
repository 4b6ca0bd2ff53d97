#pragma once

#include <map>
#include <set>

#include "options/option.h"
#include "result/figure.h"

namespace rdmascope::result {

/// What this program knows of one kind of result. A file may hold more, or less.
struct Schema {
  const Declaration* declared = nullptr;
  /// Whose steps the result has: for a mesh its flows' benchmark, otherwise the same.
  const Declaration* measured = nullptr;
  std::map<std::string, options::Option> options;  // by key
  /// The keys of the parameters that name something on one host, or are probed or tuned.
  std::set<std::string, std::less<>> incidental;

  /// Null if no option has that key.
  const options::Option* option(const std::string& key) const;
  /// The result's metrics that can be better or worse.
  std::vector<Figure> judged_metrics(const Result& result) const;
  /// The steps that are worth a picture: the principal and the charted ones, or all of a few.
  std::vector<const Step*> main_steps(const Result& result) const;
};

using SchemaOf = const Schema& (*)(const Result& result);

/// For a name that nothing here declares, such as a later release's: the file format has every
/// name end in its unit.
Unit unit_in_name(std::string_view name);

}  // namespace rdmascope::result
