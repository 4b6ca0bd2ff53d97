#pragma once

#include "datapath/qp_group.h"

namespace rdmascope::datapath::perftest {

/// perftest's flow control on iWARP, where a SEND that finds no receive ends the connection. The
/// receiver WRITEs its count of arrivals to the sender, in its own byte order, three times for each
/// depth of its queue. The sender stays less than that depth ahead of the count.
class Credits {
 public:
  /// The workload has flow control, which gives the QP its words and a slot for the WRITE.
  Credits(QpGroup& group, const QpState& qp, const Destination& peers_count);

  /// Both ends count anew for each size.
  void restart();
  /// How many more may be posted, and spend() takes them.
  uint32_t available() const;
  void spend(uint32_t messages) { posted_ += messages; }
  /// Its receive is posted again.
  void note_arrival() {
    ++arrived_;
    tell();
  }
  /// The WRITE has completed.
  void note_told() {
    is_telling_ = false;
    tell();
  }

 private:
  void tell();

  ibv_qp* qp_;
  uint32_t qp_index_;
  uint32_t depth_;
  Slots words_;
  Destination peers_count_;
  // They wrap around.
  uint32_t posted_ = 0;
  uint32_t arrived_ = 0;
  uint32_t told_ = 0;
  bool is_telling_ = false;
};

}  // namespace rdmascope::datapath::perftest
