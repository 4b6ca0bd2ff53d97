#pragma once

#include "base/deadline.h"
#include "datapath/sender.h"

namespace rdmascope::datapath {

/// Posts a signalled READ or WRITE into the slot that a QP with flow control has to spare.
void post_beside_window(ibv_qp& qp, uint32_t qp_index, ibv_wr_opcode opcode, ibv_sge range,
                        const Destination& to);

/// What a QP needs on iWARP, where a SEND that finds no receive ends the connection and a
/// completion may mean no more than that TCP has the data. Each end keeps a count of the messages
/// that it can take. A READ of the peer's count brings credit, and proves that all before it has
/// landed.
class FlowControl {
 public:
  /// Of registered memory: this end's count, and on another cache line the peer's.
  static constexpr uint64_t kBytes = 128;

  /// `words` allow remote reads and writes. The QP has a slot to spare for the READ.
  FlowControl(ibv_qp& qp, uint32_t qp_index, const Slots& words, const Destination& peers_count)
      : qp_(&qp), qp_index_(qp_index), words_(words), peers_count_(peers_count) {}

  /// Lets the peer send so many more. Call it once their receives are sure to be there.
  void grant(uint32_t messages);

  // `posted` counts the QP's messages over all passes.
  /// How many of `wanted` may be posted now. It asks for more credit before that runs out.
  uint32_t spend(uint32_t wanted, uint64_t posted, uint64_t now);
  /// Since spend() last gave any.
  Duration starved_for(uint64_t now) const { return Duration(now - starved_since_); }
  /// Whether all have landed. If not, call it again when a READ completes.
  bool confirm(uint64_t posted);
  /// None may be in flight.
  void read_back(uint64_t posted);
  void take_answer();
  bool is_reading() const { return is_reading_; }

 private:
  ibv_qp* qp_;
  uint32_t qp_index_;
  Slots words_;
  Destination peers_count_;
  // Counts wrap around.
  uint32_t granted_ = 0;
  uint32_t limit_ = 0;
  /// The credit that the last answer left.
  uint32_t full_credit_ = 0;
  bool is_reading_ = false;
  uint64_t posted_before_read_ = 0;
  uint64_t starved_since_ = 0;
};

}  // namespace rdmascope::datapath
