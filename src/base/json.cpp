#include "base/json.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"

namespace rdmascope::codec {

std::string_view next_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(name.size() + 1, names.size()));
  return trim(name);
}

void append(Json& object, std::string_view key, Json value) {
  object.get_ref<Json::object_t&>().append(key, std::move(value));
}

void require(bool holds, std::string_view name, std::string_view what) {
  if (!holds) throw protocol_error(fmt::format("{} is not {}", name, what));
}

uint64_t whole_number(const Json& sent, std::string_view name, uint64_t most) {
  // A file that went through another program may say 1000.0 for 1000.
  const bool fits = sent.is_number_unsigned() || (sent.is_number() && sent >= 0 && sent < 1.8e19);
  require(fits && sent.get<uint64_t>() <= most, name, "a number of its range");
  return sent.get<uint64_t>();
}

}  // namespace rdmascope::codec
