#pragma once

#include "experiments/experiments.h"
#include "flow/run.h"

namespace rdmascope {

// Experiments on the ports of a run: within it, or after it has failed.

/// Opens the session's port, or throws why it has none.
experiments::Bench bench_of(Session& session);

/// Gives a fault of no answer the causes that are left when the experiments have found none.
Fault fit_to_sound_path(Fault fault, const experiments::Conclusion& found);

/// A request of its own, which follows a run on the same channel.
struct ExamineWay {
  std::string port;
  uint32_t gid_index = 0;
  std::optional<uint16_t> partition;
  Json path = Json::object();
  MESSAGE("examine", port, gid_index, partition, path)
};

/// If packets of the run got no answer, gives those faults the cause that experiments find. False
/// if they have broken off, which leaves the channel of no use.
bool examine_after(RunResult& run, wire::Channel& server, const Interrupt& interrupt);
void serve_examination(wire::Channel& client, const ExamineWay& request,
                       const ServerSettings& settings, const Interrupt& interrupt);

}  // namespace rdmascope
