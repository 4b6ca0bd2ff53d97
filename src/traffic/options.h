#pragma once

#include "datapath/workload.h"
#include "flow/benchmark.h"

namespace rdmascope::traffic {

/// What the options of `latency` and `bandwidth` have in common.
struct Options : datapath::WorkloadOptions {
  std::string churn;
  /// Only `latency` describes these.
  std::string load;
  std::optional<uint32_t> load_qps;
  std::optional<uint8_t> load_tos;
  std::optional<uint8_t> load_sl;
  CommonOptions common;

 protected:
  void describe_shared(options::Table& table);
  void describe_load(options::Table& table);

 private:
  void describe_shape(options::Table& table);
};

enum class ChurnKind { connect, mr, qp, load };
struct ChurnOrder {
  ChurnKind kind = ChurnKind::connect;
  uint64_t rate = 0;  // a second; 0 is as fast as it goes
};

/// The values in force for a run: its workload, and the churn beside it.
struct Config : datapath::Workload {
  /// Throws a usage error for options that do not go together.
  Config(const Options& options, datapath::Mode chosen_mode);

  Needs needs() const;

  std::optional<ChurnOrder> churn;
  /// For ChurnKind::load.
  std::optional<datapath::Workload> load;
};

}  // namespace rdmascope::traffic
