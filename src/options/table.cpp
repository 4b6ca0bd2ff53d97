#include "options/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace rdmascope::options {

Option& Table::append(Type type, std::string name, std::string value_name, std::string help,
                      std::vector<std::string> choices) {
  constexpr size_t kUsualOptions = 64;
  options_.reserve(kUsualOptions);
  if (type == Type::choice) value_name = fmt::format("{}", fmt::join(choices, "|"));
  const Refers refers_to = value_name == "FILE" ? Refers::file : Refers::nothing;
  return options_.emplace_back(Option{.name = std::move(name),
                                      .help = std::move(help),
                                      .type = type,
                                      .value_name = std::move(value_name),
                                      .choices = std::move(choices),
                                      .refers_to = refers_to});
}

const Json* Table::given(const Option& option) const {
  if (source_ == nullptr) return nullptr;
  const auto found = source_->find(option.key());
  return found == source_->end() ? nullptr : &*found;
}

size_t Table::index_of(const Option& option, const Json& name) {
  return static_cast<size_t>(std::ranges::find(option.choices, name.get<std::string>()) -
                             option.choices.begin());
}

Json values_of(const Description& description) {
  Json values = Json::object();
  for (const Option& option : description) {
    if (!option.value.is_null()) values[option.key()] = option.value;
  }
  return values;
}

Json replace_local(const Description& description, Json parameters, const Json& own) {
  for (const Option& option : description) {
    if (option.is_local) parameters.erase(option.key());
  }
  parameters.update(own);
  return parameters;
}

void check(const Description& description, const Json& parameters) {
  for (const Option& option : description) {
    if (const auto found = parameters.find(option.key()); found != parameters.end()) {
      option.check(*found);
    }
  }
}

}  // namespace rdmascope::options
