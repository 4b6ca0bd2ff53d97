#include "report/destinations.h"

#include <fmt/format.h>
#include <regex.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "host/files.h"
#include "judge/verdict.h"

namespace rdmascope::report {
namespace {

namespace fs = std::filesystem;

/// How each kind starts, in every release and after jq. In the order of FileKind.
constexpr std::array kOwnStarts{
    R"(\{\s*"format":\s*[0-9]+,\s*"tool":\s*\{\s*"name":\s*"rdmascope")",
    R"(\{\s*"format":\s*[0-9]+,\s*"(verdict|passed)\")",
    R"(\{\s*"format":\s*[0-9]+,\s*"host":)",
    "benchmark,repetition,status,",
    R"(<\?xml[^>]*>\s*<testsuites( name="verdict: |>\s  <testsuite name="[^"]*" tests=))",
    "# HELP rdmascope_",
    R"(\{"time":"[^"]*","end_ns":)",
    "<!doctype html>.*<title>rdmascope report<",
    "# rdmascope report",
    R"(\{"displayTimeUnit":"ns","otherData":\{"clock_uncertainty_ns")",
    "([a-z_]+|\\[kernel workers])(;[^\n]*)?( [0-9]+\n|;[^\n]*$)",
    R"(\.TH RDMASCOPE|_rdmascope\(|#compdef rdmascope)",
    R"(\{\s*"?test_info)",
    "([^][[:space:],#=]+\n)+[^[:space:]]*$"};

std::string head_of(const std::string& path) {
  std::string head(4 * kKiB, '\0');
  std::ifstream file(path, std::ios::binary);
  head.resize(static_cast<size_t>(file.read(head.data(), std::ssize(head)).gcount()));
  return head;
}

bool holds_anything(const std::string& path) {
  std::error_code missing;
  return host::is_replaced_whole(path) && fs::file_size(path, missing) > 0 && !missing;
}

void require_own(const Destination& file, const std::string& path) {
  if (!holds_anything(path)) return;
  const std::string start = fmt::format("^({})", kOwnStarts.at(static_cast<size_t>(file.kind)));
  regex_t pattern{};
  regcomp(&pattern, start.c_str(), REG_EXTENDED | REG_NOSUB);
  const Finally release([&] { regfree(&pattern); });
  if (regexec(&pattern, head_of(path).c_str(), 0, nullptr, 0) == 0) return;
  throw Error({.kind = FaultKind::usage,
               .message = fmt::format("--{} would overwrite {}", file.option, path),
               .cause = "that file holds something other than what this option writes",
               .remedy = "name another file, or remove that one first"});
}

/// Where its links lead.
std::string place_of(const std::string& path) {
  std::error_code error;
  const fs::path place = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : place.string();
}

std::string older_name(const Destination& file) { return place_of(file.path) + ".old"; }

bool tells_of_failure(const Destination& file) {
  if (!holds_anything(file.path)) return false;
  if (file.kind == FileKind::junit) {
    const std::string head = head_of(file.path);
    return head.find("verdict: pass") == head.npos &&
           head.find(R"(failures="0" errors="0")") == head.npos;
  }
  if (file.kind == FileKind::csv) {
    std::ifstream rows(file.path);
    std::string row;
    for (std::getline(rows, row); std::getline(rows, row);) {
      const std::vector<std::string> cells = split(row, ',');
      if (cells.size() > 2 && (cells[2] == "failed" || cells[2] == "interrupted")) return true;
    }
  }
  try {
    if (file.kind != FileKind::result) return false;
    result::Document earlier = result::read_document(file.path);
    if (!earlier.verdict) judge::judge_as_it_stands(earlier, false, true);
    return earlier.verdict.value_or(result::Verdict()).outcome != result::Outcome::pass;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

void check_files(const Destinations& files) {
  std::map<std::string, std::string> taken;
  for (const Destination& file : files) {
    if (file.path.empty()) continue;
    for (const std::string& place : {place_of(file.path), older_name(file)}) {
      if (const auto [first, is_new] = taken.emplace(place, file.option); !is_new) {
        throw usage_error(
            fmt::format("--{} and --{} both name {}", first->second, file.option, file.path),
            "give each its own file");
      }
    }
    host::check_writable(file.path, file.option);
    require_own(file, file.path);
  }
}

void keep_earlier_files(const Destinations& files) {
  Destinations earlier = files;
  // Prometheus' file is a state, and not a record.
  std::erase_if(earlier, [](const Destination& file) {
    return file.kind == FileKind::prometheus || !holds_anything(file.path);
  });
  const auto has_older = [](const Destination& file) { return holds_anything(older_name(file)); };
  for (const Destination& file : earlier) require_own(file, older_name(file));
  // Some kinds do not say how their run went, and so go by the others.
  const bool has_failed =
      std::ranges::any_of(earlier, has_older) && std::ranges::any_of(earlier, tells_of_failure);
  for (const Destination& file : earlier) {
    if (has_failed && has_older(file)) {
      host::write_file(file.path, "");
    } else {
      host::move_contents(place_of(file.path), older_name(file));
    }
  }
}

}  // namespace rdmascope::report
