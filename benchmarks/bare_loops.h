#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

// The least that a program can do to keep a queue busy: no clock, no deadline and no counts.
namespace bare {

inline void check(bool succeeded) {
  if (!succeeded) [[unlikely]] {
    std::abort();
  }
}

/// A list of `length` copies of `request`.
inline std::vector<ibv_send_wr> list_of(const ibv_send_wr& request, uint32_t length) {
  std::vector<ibv_send_wr> list(length, request);
  for (uint32_t index = 1; index < length; ++index) list[index - 1].next = &list[index];
  return list;
}

/// Calls `repost` for each completion, until there have been so many.
template <typename Repost>
void repost_for_ever(ibv_cq* cq, int64_t completions, Repost repost) {
  std::array<ibv_wc, 32> found{};
  while (completions > 0) {
    const int count = ibv_poll_cq(cq, found.size(), found.data());
    check(count >= 0);
    for (const ibv_wc* next = found.data(); next != found.data() + count; ++next) {
      check(next->status == IBV_WC_SUCCESS);
      repost();
    }
    completions -= count;
  }
}

struct Queue {
  uint32_t depth;
  uint32_t batch;
  /// A multiple of the batch.
  uint32_t signal_every;
};

[[gnu::noinline]] inline void send(ibv_qp* qp, const ibv_send_wr& request, Queue queue,
                                   int64_t messages) {
  std::vector<ibv_send_wr> plain = list_of(request, queue.batch);
  std::vector<ibv_send_wr> signalled = list_of(request, queue.batch);
  signalled.back().send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  const auto post_interval = [&refused, qp, plain = plain.data(), signalled = signalled.data(),
                              unsignalled = queue.signal_every / queue.batch - 1] {
    for (uint32_t left = unsignalled; left > 0; --left)
      check(ibv_post_send(qp, plain, &refused) == 0);
    check(ibv_post_send(qp, signalled, &refused) == 0);
  };
  for (uint32_t posted = queue.signal_every; posted <= queue.depth; posted += queue.signal_every)
    post_interval();
  repost_for_ever(qp->send_cq, messages / queue.signal_every, post_interval);
}

}  // namespace bare
