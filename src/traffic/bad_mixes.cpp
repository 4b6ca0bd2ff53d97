#include <fmt/format.h>

#include "base/units.h"
#include "traffic/plan.h"

namespace rdmascope::traffic {
namespace {

void refuse_if(bool is_bad, std::string message, std::string remedy) {
  if (is_bad) throw usage_error(std::move(message), std::move(remedy));
}

void refuse_what_rdma_forbids(const Plan& plan) {
  const std::string op = "--op " + name_of(plan.op);
  refuse_if(plan.is_datagram() && plan.op != Operation::send, "UD has no " + op,
            "use --op send, or another --qp-type");
  refuse_if(!plan.is_reliable() && plan.fetches(), "UC has no " + op, "use --qp-type rc");
  refuse_if(plan.is_atomic() && plan.size != 8, op + " acts on exactly 8 bytes",
            "leave --size out");
  refuse_if(plan.is_atomic() && plan.asked.memory.align.value_or(8) < 8,
            op + " needs memory that is aligned to 8 bytes", "raise --align");
  refuse_if(plan.fetches() && plan.asked.inline_bytes > 0U,
            op + " sends no data that could go inline", "leave --inline out");
  const uint32_t mtu = plan.asked.path.mtu.value_or(4096);
  refuse_if(plan.is_datagram() && plan.size > mtu,
            fmt::format("a UD message cannot be above the MTU, here at most {}", format_size(mtu)),
            "lower --size, or use another --qp-type");
}

void refuse_bad_marker(const Plan& plan) {
  if (plan.mode == Mode::stream) {
    refuse_if(plan.op != Operation::write, "--stream sends WRITEs", "leave --op out");
    refuse_if(!plan.is_reliable(), "--stream waits for every message in turn, so none may be lost",
              "use --qp-type rc");
  }
  if (!plan.uses_marker()) return;
  refuse_if(plan.size == 0, "a WRITE of 0 B has no room for the marker that its receiver awaits",
            "use --size 1 or more, or --op write-imm");
  refuse_if(plan.asked.wait == Wait::event,
            "a WRITE raises no event: its receiver spins on a marker",
            "use --op write-imm, or --wait poll");
}

void refuse_idle_options(const Plan& plan) {
  const Options& asked = plan.asked;
  refuse_if(asked.iterations && asked.duration, "--iterations and --duration both set the amount",
            "give only one of them");
  refuse_if(!plan.uses_receives() && (asked.srq || asked.receive_depth),
            fmt::format("--op {} takes no receives, so --{} means nothing", name_of(plan.op),
                        asked.srq ? "srq" : "receive-depth"),
            "use --op send or write-imm");
  refuse_if(!plan.is_reliable() && (asked.path.ack_timeout || asked.path.retry_count),
            "only RC sends a packet again, so --ack-timeout and --retry-count mean nothing",
            "leave them out, or use --qp-type rc");
}

}  // namespace

void refuse_bad_mix(const Plan& plan) {
  plan.asked.memory.validate();
  plan.asked.registration.validate();
  plan.asked.path.validate();
  refuse_bad_marker(plan);
  refuse_what_rdma_forbids(plan);
  refuse_idle_options(plan);
}

}  // namespace rdmascope::traffic
