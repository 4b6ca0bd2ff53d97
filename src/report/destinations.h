#pragma once

#include <string>
#include <vector>

// What becomes of a file that is already there when an option names it.
namespace rdmascope::report {

enum class FileKind {
  result,
  comparison,
  devices,
  csv,
  junit,
  prometheus,
  live,
  html,
  markdown,
  trace,
  profile,
  manual,
  perftest,
  hosts
};

/// A file that an option names. Without a path there is none, and "-" is standard output.
struct Destination {
  std::string option;
  std::string path;
  FileKind kind;

  bool operator==(const Destination&) const = default;
};
using Destinations = std::vector<Destination>;

/// Throws a usage error if one could not be written, or two are the same, or one holds anything but
/// this program's output of that kind.
void check_files(const Destinations& files);

/// Empties the files of a run that is about to start. What each held becomes FILE.old, unless it
/// tells of a failure and there is one already. Throws as check_files does, before it moves any.
void keep_earlier_files(const Destinations& files);

}  // namespace rdmascope::report
