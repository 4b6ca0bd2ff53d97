// The loop of `bandwidth`, or the bare one, on this host's CPUs, over a device that completes each
// request as it is posted. Prints the messages a second of all its threads.
//
// usage: native-loops ours|bare THREADS BATCH SIGNAL_EVERY MESSAGES_FOR_EACH

#include <cstdio>
#include <string_view>

#include "bare_loops.h"
#include "base/units.h"
#include "datapath/loops/bandwidth_worker.h"
#include "flow/progress.h"

namespace {

using namespace rdmascope;  // NOLINT(google-build-using-namespace)

constexpr uint32_t kDepth = 256;

struct alignas(128) InstantCq : ibv_cq {
  std::array<uint64_t, 1024> ids{};
  uint64_t pushed = 0;
  uint64_t polled = 0;
};

int post_at_once(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto& cq = *static_cast<InstantCq*>(qp->send_cq);
  for (; request != nullptr; request = request->next) {
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0)
      cq.ids[cq.pushed++ % cq.ids.size()] = request->wr_id;
  }
  return 0;
}

int poll_at_once(ibv_cq* polled, int most, ibv_wc* completions) {
  auto& cq = *static_cast<InstantCq*>(polled);
  int count = 0;
  for (; count < most && cq.polled != cq.pushed; ++count) {
    completions[count].wr_id = cq.ids[cq.polled++ % cq.ids.size()];
    completions[count].status = IBV_WC_SUCCESS;
  }
  return count;
}

double measure(bool is_ours, uint32_t threads, bare::Queue queue, uint32_t messages) {
  ibv_device device{};
  ibv_context context{.device = &device,
                      .ops = {.poll_cq = poll_at_once, .post_send = post_at_once}};
  ibv_pd pd{.context = &context};
  const ibv_device_attr limits{.max_cqe = 1 << 16};
  const datapath::Workload work(
      {.size = 8, .depth = queue.depth, .batch = queue.batch, .signal_every = queue.signal_every},
      datapath::Mode::bandwidth, threads);
  Stop stop(Interrupt::never());
  Progress progress;
  datapath::PassState state({.messages = uint64_t{messages} * threads}, threads, threads, [] {});
  host::Rendezvous together(threads, stop);
  std::vector<datapath::Window> windows(threads);
  host::run_threads(threads, {host::allowed_cpus()}, stop, [&](size_t thread) {
    datapath::QpGroup group({work, Side::client, 1, limits, pd, 0, stop}, thread);
    group.aim(group.qps().front(), {});
    datapath::BandwidthWorker worker({group, datapath::Waiter::Method::spin, 10s, false,
                                      [&](uint64_t done) { progress.advance(done); }});
    worker.prepare(state.pass());
    together.arrive_and_wait();
    const uint64_t start = Clock::now();
    is_ours ? worker.run(state) : bare::send(group.qps().front().handle.get(), {}, queue, messages);
    windows[thread] = {start, Clock::now()};
  });
  for (const datapath::Window& window : windows) windows.front().cover(window);
  return per_second(uint64_t{messages} * threads, windows.front().length());
}

}  // namespace

// These take the place of libibverbs' own.
extern "C" {

ibv_mr* ibv_reg_mr_iova2(ibv_pd* /*pd*/, void* /*addr*/, size_t /*length*/, uint64_t /*iova*/,
                         unsigned /*access*/) {
  static ibv_mr any{};
  return &any;
}
int ibv_dereg_mr(ibv_mr* /*mr*/) { return 0; }

ibv_cq* ibv_create_cq(ibv_context* context, int /*cqe*/, void* /*cq_context*/,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  return new InstantCq{{.context = context}};
}
int ibv_destroy_cq(ibv_cq* cq) {
  delete static_cast<InstantCq*>(cq);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return new ibv_qp{.context = pd->context, .send_cq = qp_init_attr->send_cq};
}
int ibv_destroy_qp(ibv_qp* qp) {
  delete qp;
  return 0;
}

}  // extern "C"

int main(int argc, char** argv) {
  bare::check(argc == 6);
  Clock::calibrate();
  const auto number = [&](int place) {
    return static_cast<uint32_t>(std::strtoul(argv[place], nullptr, 10));
  };
  std::printf("%.0f\n", measure(std::string_view(argv[1]) == "ours", number(2),
                                {kDepth, number(3), number(4)}, number(5)));
}
