#pragma once

#include "result/result.h"

// The result file, as docs/result.schema.json describes it.
namespace rdmascope::result {

constexpr int kFormat = 1;
constexpr const char* kUnfinishedKey = "unfinished";

Json to_json(const Step& step);
Json to_json(const Result& result);
Json to_json(const Document& document);

// These throw Json's exceptions for what is malformed.
Step step_from_json(const Json& entry);
Result result_from_json(const Json& entry);
Document document_from_json(const Json& file);

/// Reads a file of this or an earlier format. Throws a usage error that names the file, also
/// for one past the limits in docs/results.md.
Document read_document(const std::string& path);

/// What the library says of it, without its codes.
std::string plain_reason(const Json::exception& error);

/// Indented, but with each list of numbers on one line, and a final newline.
std::string to_text(const Json& value);

}  // namespace rdmascope::result
