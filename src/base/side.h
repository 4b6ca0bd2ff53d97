#pragma once

#include <string_view>

namespace rdmascope {

enum class Side { client, server };

constexpr Side other(Side side) { return side == Side::client ? Side::server : Side::client; }
constexpr std::string_view name_of(Side side) { return side == Side::client ? "client" : "server"; }

}  // namespace rdmascope
