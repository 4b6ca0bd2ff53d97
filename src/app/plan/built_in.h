#pragma once

#include <array>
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

constexpr std::string_view kNcclPlan =
    R"(# Imitates one NCCL connection: one QP, with 8 slots in flight. A slot is a WRITE of the data and
# an empty WRITE with an immediate; a small message is one WRITE with an immediate, which a
# 64-byte WRITE clears to send.
# It leaves out the collective itself: many channels and peers at once, the GPU's kernels, and
# waiting for each clear-to-send. For GPU memory, add memory = "cuda" to the defaults.
format = 1
name = "nccl"

[defaults]
duration = "2s"
optional = true

[[run]]
name = "all-reduce: 512 KiB slots, both ways"
benchmark = "bandwidth"
mix = "write:512K,write-imm:0"
bidirectional = true
depth = 16
batch = 2
working-set = "4M"

[[run]]
name = "send and receive: 128 KiB slots"
benchmark = "bandwidth"
mix = "write:128K,write-imm:0"
depth = 16
batch = 2
working-set = "1M"

[[run]]
name = "clear to send, then a small message"
benchmark = "latency"
op = "write-imm"
size = 64
reply-size = ["256", "8K"]
)";

constexpr std::string_view kKvCachePlan =
    R"(# Imitates moving a KV cache between inference servers, as Mooncake and NIXL do: slices of 64 KiB
# from scattered blocks, all signalled, on 2 QPs of depth 256, and a notice after each transfer.
# It leaves out the lookup of the blocks, several adapters at once, and the true size of a cache:
# raise working-set and regions to your model's. For GPU memory, add memory = "cuda".
format = 1
name = "kv-cache"

[defaults]
duration = "2s"
optional = true
qps = 2
depth = 256
batch = 32
signal-every = 1
regions = 64
working-set = "64M"
access = "random"

[[run]]
name = "pull, and push"
benchmark = "bandwidth"
op = ["read", "write"]
size = "64K"

[[run]]
name = "push 2 MiB, then a notice"
benchmark = "bandwidth"
mix = "write:64K*32,send:64"
)";

constexpr std::string_view kStoragePlan =
    R"(# Imitates an NVMe-oF or 3FS target, which this host plays, at depth 128. It WRITEs the data of a
# read, or READs that of a write, and SENDs a 16-byte completion. In the last two runs this host is
# the initiator, with one 64-byte command at a time; a write of 4 KiB rides in its command.
# It leaves out the disks, the registration for each command, and the wait for a READ's data
# before the completion is sent.
format = 1
name = "storage"

[defaults]
duration = "2s"
optional = true

[[run]]
name = "reads and writes of 4 KiB and 1 MiB"
benchmark = "bandwidth"
mix = ["write:4K,send:16", "write:1M,send:16", "read:1M,send:16"]
depth = 128
working-set = "32M"
access = "random"

[[run]]
name = "one write of 4 KiB"
benchmark = "latency"
size = 4160
reply-size = 16

[[run]]
name = "one command, beside large transfers"
benchmark = "latency"
size = 64
reply-size = 16
load = "write:1M"
)";

constexpr std::string_view kRpcPlan =
    R"(# Imitates eRPC: UD SENDs of up to 1 KiB, posted in lists of 16, with 1 in 64 signalled.
# It leaves out the handlers, the credits (so a receiver that falls behind loses messages, which
# are counted), retransmission, and messages of several packets.
format = 1
name = "rpc"

[defaults]
duration = "2s"
optional = true
qp-type = "ud"
op = "send"

[[run]]
name = "one call at a time"
benchmark = "latency"
size = 32
reply-size = ["32", "1K"]

[[run]]
name = "calls back to back, both ways"
benchmark = "bandwidth"
size = ["32", "1K"]
bidirectional = true
depth = 128
batch = 16
signal-every = 64
)";

constexpr std::string_view kClusterPlan =
    R"(# Accepts a cluster. Give it --hosts, and --launch ssh unless the servers are running.
format = 1
name = "cluster"

[[run]]
name = "examination"
benchmark = "doctor"
pattern = "screen"

# The flows sleep while they wait, so that a port needs no CPU to itself.
[[run]]
name = "bandwidth"
benchmark = "bandwidth"
pattern = "screen"
size = "64K"
depth = 32
duration = "300ms"
wait = "event"
min-ceiling = "90%"

[[run]]
name = "latency"
benchmark = "latency"
pattern = "screen"
iterations = 200
wait = "event"
)";

/// By the names that `run` takes for them.
constexpr auto kWorkloadPlans =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"cluster", kClusterPlan},
                                                                  {"nccl", kNcclPlan},
                                                                  {"kv-cache", kKvCachePlan},
                                                                  {"storage", kStoragePlan},
                                                                  {"rpc", kRpcPlan}});

}  // namespace rdmascope::app::plan
