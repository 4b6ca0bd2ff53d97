#pragma once

#include "host/fork_server.h"
#include "run/servers.h"

// A process that measures one pair of ports, so that a port whose driver hangs ends no other:
//
//     parent: measure {parameters}     process: ready, unless it fails first
//     parent: start                    process: outcome {result, hosts, ends_job, window}
namespace rdmascope {

/// One port's part of a point.
struct PortOutcome : Outcome {
  std::string device;
  std::string peer_device;
  /// By the clock. Its measured window lies between the two.
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

/// For a ForkServer, whose processes then do as PortProcess asks.
host::ForkServer::Work port_process_work(BenchmarkList benchmarks);

class PortProcess {
 public:
  struct Assignment {
    std::string device;
    std::string peer_device;    // empty for a loopback
    host::CpuList cpus;         // it and its local server stay on these; none for any
    bool pins_threads = false;  // each to one of them, as --cpus does

    /// The parameters of `point` for this port alone.
    Json applied_to(Json point) const;
  };

  /// It opens a channel of its own to each of `servers`, or without one forks a local server.
  PortProcess(const host::ForkServer& forks, const Benchmark& benchmark, const Servers& servers,
              Assignment assignment, const Interrupt& interrupt);

  /// Has `progress`, which must outlive this, announce what the process does.
  void relay_notices(Progress& progress);

  /// Has it set up. None of these four throws: what went wrong is in the outcome.
  void prepare(const Json& point);
  /// Returns once it waits for start(), or has failed.
  void await_ready();
  void start();
  /// After an outcome that ends the job, each later one has the same errors, at once.
  PortOutcome finish();

 private:
  void await_message();
  void attempt(const std::function<void()>& step);

  const Benchmark& benchmark_;
  Assignment assignment_;
  const Interrupt& interrupt_;
  std::unique_ptr<control::Channel> channel_;
  Json point_;
  std::optional<PortOutcome> outcome_;
  std::vector<Fault> final_errors_;
};

/// Measures a point on all of them, with their windows started together.
std::vector<PortOutcome> measure_together(const std::vector<PortProcess*>& processes,
                                          const Json& point);

}  // namespace rdmascope
