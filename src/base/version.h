#pragma once

#include <string_view>

namespace rdmascope {

constexpr std::string_view kVersion = RDMASCOPE_VERSION;

}  // namespace rdmascope
