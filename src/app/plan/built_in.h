#pragma once

#include <string_view>

namespace rdmascope::app::plan {

/// The plan that `run` takes when given none.
constexpr std::string_view kBuiltInPlan =
    R"(# Runs are timed, so the suite takes about as long on any device.
format = 1
name = "built-in suite"

[defaults]
device = "all"
optional = true

[[run]]
name = "verified messages"
benchmark = "check"
connections = 16
messages = 100
expect = ["corrupt == 0", "failed == 0"]

[[run]]
name = "verbs objects"
benchmark = "resource"
kind = "all"
count = 200

[[run]]
name = "first byte"
benchmark = "startup"

[[run]]
name = "one connection"
benchmark = "connect"
connections = 200
window = 1

[[run]]
name = "many connections"
benchmark = "connect"
connections = 1000

[[run]]
name = "latency"
benchmark = "latency"
op = ["send", "write", "read"]
size = [8, "4K"]
duration = "2s"

[[run]]
name = "atomics"
benchmark = "latency"
op = "fetch-add"
duration = "2s"

[[run]]
name = "bandwidth"
benchmark = "bandwidth"
op = ["send", "write", "read"]
size = [8, "4K", "64K"]
duration = "3s"
)";

}  // namespace rdmascope::app::plan
