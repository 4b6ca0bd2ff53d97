#include <fmt/format.h>

#include <filesystem>

#include "base/json_shape.h"
#include "base/text.h"
#include "base/units.h"
#include "host/files.h"
#include "result/format.h"

namespace rdmascope::result {
namespace {

constexpr uint64_t kLargestFile = kGiB;
constexpr uint64_t kDeepestNesting = 64;
constexpr uint64_t kMostKeysInObject = 4096;
constexpr const char* kNameResultFile = "name a file that --json wrote";

Error no_result_file(const std::string& path, std::string cause,
                     std::string remedy = kNameResultFile) {
  return Error({.kind = FaultKind::usage,
                .message = path + " is not a result file",
                .cause = std::move(cause),
                .remedy = std::move(remedy)});
}

void check_before_parsing(const std::string& path, std::string_view text) {
  if (trim(text).empty()) throw no_result_file(path, "it is empty");
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    throw no_result_file(path, "it is not UTF-8 text", "save it as UTF-8, not UTF-16");
  }
  const JsonExcess excess = excess_in_json(text, kDeepestNesting, kMostKeysInObject);
  if (excess == JsonExcess::depth) {
    throw no_result_file(path,
                         fmt::format("it nests deeper than the limit of {}", kDeepestNesting));
  }
  if (excess == JsonExcess::keys) {
    throw no_result_file(path, "an object in it has more than the limit of " +
                                   format_count(kMostKeysInObject, "key"));
  }
}

}  // namespace

std::string plain_reason(const Json::exception& error) {
  const std::string_view text = error.what();
  return fmt::format("{:.200}", printable(trim(text.substr(text.find(']') + 1))));
}

Document read_document(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw usage_error(path + " is a folder",
                      "name the files in it: " + (std::filesystem::path(path) / "*.json").string());
  }
  const std::string text = host::read_file(path, kNameResultFile, kLargestFile);
  check_before_parsing(path, text);
  try {
    const Json parsed = Json::parse(text);
    if (!parsed.contains("format")) throw no_result_file(path, "it has no key 'format'");
    if (const int format = parsed["format"]; format != kFormat) {
      throw usage_error(fmt::format("{} is of format {}, and this rdmascope reads format {}", path,
                                    format, kFormat),
                        "read it with the version that wrote it, or a later one");
    }
    return document_from_json(parsed);
  } catch (const Json::exception& error) {
    throw no_result_file(path, plain_reason(error));
  }
}

}  // namespace rdmascope::result
