#pragma once

#include "datapath/loops/pass.h"
#include "traffic/joined_qps.h"
#include "traffic/options.h"

namespace rdmascope::traffic {

using datapath::PassState;

/// One end's part in what goes on beside the traffic, on a thread of its own: the making and
/// destroying of objects, or a load.
class Churn {
 public:
  virtual ~Churn() = default;

  /// Until the pass's other threads have finished.
  virtual void run(PassState& state) = 0;
  /// A client's workers call it, and start when it returns.
  virtual void await_start() const {}
  virtual void hang_up() {}
  virtual void report(uint64_t /*elapsed_ns*/) {}
};

/// Both ends call it at the same point. Null for an end that has no part.
std::unique_ptr<Churn> make_churn(Session& session, const Config& work, const JoinedQps& joined);

}  // namespace rdmascope::traffic
