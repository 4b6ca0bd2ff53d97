#include "datapath/perftest/credits.h"

#include <cstring>

namespace rdmascope::datapath::perftest {

Credits::Credits(QpGroup& group, const QpState& qp, const Destination& peers_count)
    : qp_(qp.handle.get()),
      qp_index_(qp.index),
      depth_(group.setting().work.receive_depth),
      words_(group.words_of(qp)),
      peers_count_(peers_count) {}

void Credits::restart() {
  posted_ = arrived_ = told_ = 0;
  __atomic_store_n(reinterpret_cast<uint32_t*>(words_.first), 0, __ATOMIC_RELEASE);
}

uint32_t Credits::available() const {
  const uint32_t ahead =
      posted_ - __atomic_load_n(reinterpret_cast<uint32_t*>(words_.first), __ATOMIC_ACQUIRE);
  // A count beyond what was posted is the last of the size before, which came late.
  const uint32_t in_use = static_cast<int32_t>(ahead) < 0 ? posted_ : ahead;
  return depth_ - std::min(depth_, in_use + 1);
}

void Credits::tell() {
  if (is_telling_ || arrived_ - told_ < std::max(depth_ / 3, 1U)) return;
  constexpr uint64_t kOwnCount = FlowControl::kBytes / 2;
  told_ = arrived_;
  std::memcpy(words_.first + kOwnCount, &told_, sizeof told_);
  ibv_sge range{words_.address(0) + kOwnCount, sizeof told_, words_.key};
  post_beside_window(*qp_, qp_index_, IBV_WR_RDMA_WRITE, range, peers_count_);
  is_telling_ = true;
}

}  // namespace rdmascope::datapath::perftest
