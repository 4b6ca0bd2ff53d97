#include <fmt/format.h>

#include "base/units.h"
#include "datapath/workload.h"

namespace rdmascope::datapath {
namespace {

void refuse_if(bool is_bad, std::string message, std::string remedy) {
  if (is_bad) throw usage_error(std::move(message), std::move(remedy));
}

void refuse_what_rdma_forbids(const Workload& work) {
  const Transport& transport = work.transport;
  const std::string op = fmt::format("--op {}", traits_of(work.op).name);
  refuse_if(
      !transport.has(work.op), fmt::format("{} has no {}", transport.label, op),
      transport.has(Operation::write) ? "use --qp-type rc" : "use --op send, or another --qp-type");
  refuse_if(work.is_atomic() && work.size != 8, op + " acts on exactly 8 bytes",
            "leave --size out");
  refuse_if(work.is_atomic() && work.asked.memory.align.value_or(8) < 8,
            op + " needs memory that is aligned to 8 bytes", "raise --align");
  refuse_if(work.fetches() && work.asked.inline_bytes > 0U,
            op + " sends no data that could go inline", "leave --inline out");
  const uint32_t mtu = work.asked.path.mtu.value_or(4096);
  refuse_if(transport.is_one_packet && work.size > mtu,
            fmt::format("a {} message cannot be above the MTU, here at most {}", transport.label,
                        format_size(mtu)),
            "lower --size, or use another --qp-type");
}

void refuse_bad_marker(const Workload& work) {
  if (work.mode == Mode::stream) {
    refuse_if(work.op != Operation::write, "--stream sends WRITEs", "leave --op out");
    refuse_if(!work.transport.is_reliable,
              "--stream waits for every message in turn, so none may be lost", "use --qp-type rc");
    refuse_if(!work.transport.is_ordered,
              "--stream waits for every message in turn, so none may overtake", "use --qp-type rc");
  }
  if (!work.uses_marker()) return;
  refuse_if(work.size == 0, "a WRITE of 0 B has no room for the marker that its receiver awaits",
            "use --size 1 or more, or --op write-imm");
  refuse_if(work.asked.wait == Wait::event,
            "a WRITE raises no event: its receiver spins on a marker",
            "use --op write-imm, or --wait poll");
}

void refuse_untouchable_memory(const Workload& work) {
  work.asked.memory.refuse_idle(
      !work.is_untouchable(Side::client) || !work.is_untouchable(Side::server),
      work.has_untouchable_end(), work.asked.registration);
  for (const Side side : {Side::client, Side::server}) {
    if (!work.is_untouchable(side)) continue;
    refuse_if(work.uses_marker(), "the CPU cannot write or poll a WRITE's marker in GPU memory",
              work.mode == Mode::stream ? "leave --stream out" : "use --op write-imm");
    refuse_if(work.asked.inline_bytes > 0U && work.posts(side),
              "the CPU cannot copy from GPU memory to send inline", "leave --inline out");
  }
}

void refuse_idle_options(const Workload& work) {
  const WorkloadOptions& asked = work.asked;
  refuse_if(asked.iterations && asked.duration, "--iterations and --duration both set the amount",
            "give only one of them");
  refuse_if(!work.uses_receives() && (asked.srq || asked.receive_depth),
            fmt::format("--op {} takes no receives, so --{} means nothing", traits_of(work.op).name,
                        asked.srq ? "srq" : "receive-depth"),
            "use --op send or write-imm");
  refuse_if(asked.no_relaxed_ordering && asked.registration.relaxed_ordering,
            "--relaxed-ordering and --no-relaxed-ordering contradict each other",
            "give only one of them");
  refuse_if((work.transport.rts_mask & IBV_QP_TIMEOUT) == 0 &&
                (asked.path.ack_timeout || asked.path.retry_count),
            "only RC has --ack-timeout and --retry-count", "leave them out, or use --qp-type rc");
}

}  // namespace

void refuse_bad_mix(const Workload& work) {
  work.asked.memory.validate();
  work.asked.registration.validate();
  work.asked.path.validate();
  refuse_bad_marker(work);
  refuse_what_rdma_forbids(work);
  refuse_untouchable_memory(work);
  refuse_idle_options(work);
}

}  // namespace rdmascope::datapath
