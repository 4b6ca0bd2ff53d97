#pragma once

#include "datapath/joined_qps.h"
#include "datapath/loops/pass.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

using datapath::PassState;

/// One end's part in making and destroying objects beside the traffic, on a thread of its own.
class Churn {
 public:
  virtual ~Churn() = default;

  /// Until the pass's other threads have finished.
  virtual void run(PassState& state) = 0;
  virtual void report(uint64_t /*elapsed_ns*/) {}
};

/// Both ends call it at the same point. Null for an end that has no part.
std::unique_ptr<Churn> make_churn(Session& session, const Config& work,
                                  const datapath::JoinedQps& joined);

}  // namespace rdmascope::traffic
