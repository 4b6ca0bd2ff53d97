#pragma once

#include "datapath/both_ends.h"

namespace rdmascope::datapath {

/// A link of known speed under a FakeDevice, on a simulated clock. The ends run one after the
/// other.
class SimulatedLink {
 public:
  static constexpr Duration kTick = 50us;

  struct Shape {
    /// The time that one message takes of the link, and of the way back.
    Duration per_message{};
    Duration delay{};
    Duration per_message_back = per_message;
  };

  SimulatedLink(BothEnds& ends, const Shape& shape) : ends_(ends), shape_(shape) {
    ends.device.clock = &clock;
    ends.device.timing_of = [this](const FakeDevice::Qp& qp, const ibv_send_wr& request) {
      return carry(qp, request);
    };
  }

  /// Each of the client's messages comes back as its own reply, so `delay` is a round trip.
  void reflect() {
    for (QpState& qp : ends_.qps(Side::client)) FakeDevice::join(qp.handle.get(), qp.handle.get());
  }
  /// Nothing crosses the link for so long, as if the peer had been stopped.
  void pause(Duration from, Duration length) {
    paused_ = {SimulatedClock::kStart + nanoseconds(from),
               SimulatedClock::kStart + nanoseconds(from + length)};
  }
  void run_from_the_start(Side side, const Pass& pass) {
    clock.set(SimulatedClock::kStart);
    ends_.run_alone(side, pass);
  }

  SimulatedClock clock{kTick};

 private:
  FakeDevice::Timing carry(const FakeDevice::Qp& qp, const ibv_send_wr& request) {
    const bool is_outward = qp.qp_num <= ends_.work.qps;
    const bool is_read_back = ends_.work.has_flow_control && request.opcode == IBV_WR_RDMA_READ;
    uint64_t& free_at = free_at_.at(is_outward ? 0 : 1);
    free_at = std::max(free_at, clock.time());
    if (free_at >= paused_.start && free_at < paused_.end) free_at = paused_.end;
    if (!is_read_back)
      free_at += nanoseconds(is_outward ? shape_.per_message : shape_.per_message_back);
    const uint64_t arrives_at = free_at + nanoseconds(shape_.delay);
    // As on a software device, what is not acknowledged completes once it is queued.
    const bool completes_at_once =
        ends_.work.may_lose_messages() || (ends_.work.has_flow_control && !is_read_back);
    return {arrives_at, completes_at_once ? clock.time() : arrives_at};
  }

  BothEnds& ends_;
  Shape shape_;
  std::array<uint64_t, 2> free_at_{};
  Window paused_;
};

/// Any value from `least` to `most`, whatever the size of the test case.
template <typename Number>
Number any_from(Number least, Number most) {
  return *rc::gen::resize(100, rc::gen::inRange<Number>(least, most + 1));
}

inline Duration any_milliseconds(int least, int most) { return any_from(least, most) * 1ms; }

}  // namespace rdmascope::datapath
