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
  refuse_if(work.has_any(kAtomics) && work.asked.memory.align.value_or(8) < 8,
            (work.mix ? "an atomic" : op) + " needs memory that is aligned to 8 bytes",
            "raise --align");
  refuse_if(work.fetches() && work.asked.inline_bytes > 0U,
            op + " sends no data that could go inline", "leave --inline out");
  const uint32_t mtu = work.asked.path.mtu.value_or(4096);
  refuse_if(transport.is_one_packet && work.largest_size() > mtu,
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
  refuse_if(work.size == 0 || work.asked.reply_size == 0U,
            "a WRITE of 0 B has no room for the marker that its receiver awaits",
            "use --size 1 or more, or --op write-imm");
  refuse_if(work.asked.wait == Wait::event,
            "a WRITE raises no event: its receiver spins on a marker",
            "use --op write-imm, or --wait poll");
}

void refuse_bad_shape(const Workload& work) {
  const WorkloadOptions& asked = work.asked;
  const bool is_rc = work.transport.qp_type == IBV_QPT_RC;
  refuse_if(work.mix && (asked.op || asked.size), "--mix gives the operations and their sizes",
            "leave --op and --size out");
  refuse_if(work.mix && !is_rc, "only RC has a --mix", "use --qp-type rc");
  refuse_if(asked.reply_size && (work.fetches() || work.mode != Mode::ping_pong),
            "only a SEND or a WRITE that is answered has a --reply-size",
            "leave it out, or use --op send, write or write-imm without --stream");
  refuse_if(work.ranges > 1 && work.is_atomic(), "an atomic has one scatter/gather entry",
            "leave --sge out");
  refuse_if(work.ranges > std::max(work.largest_size(), 1U),
            fmt::format("a message of {} cannot have {} SGEs", format_size(work.largest_size()),
                        work.ranges),
            "lower --sge, or raise --size");
  refuse_if(asked.reads_in_flight && !(is_rc && work.has_any(kFetches)),
            "only READs and atomics over RC have --reads-in-flight", "leave it out");
  refuse_if(work.flow_label_of(0) && asked.join == Join::cm,
            "rdma_cm chooses the flow label itself", "leave --join out");
  refuse_if(asked.post == Post::list && work.transport.needs_builder,
            fmt::format("{} is posted to only through ibv_wr_*", work.transport.label),
            "leave --post out");
  const bool walks = asked.regions || asked.working_set;
  refuse_if(asked.access && !walks, "--access has nothing to walk over",
            "give --regions or --working-set too");
  refuse_if(walks && asked.registration.odp == verbs::Odp::implicit && asked.regions > 1U,
            "--odp implicit has one region for all memory", "leave --regions out");
  refuse_if(walks && work.uses_marker() && (work.may_lose_messages() || asked.memory.pattern),
            "a WRITE's receiver could not find its marker in this working set",
            "use --op write-imm, or RC without --fill");
}

void refuse_bad_precision(const Workload& work) {
  const WorkloadOptions& asked = work.asked;
  if (!asked.precision) return;
  refuse_if(!(*asked.precision > 0 && *asked.precision <= 50),
            "--precision must be above 0% and at most 50%", "give one such as 1%");
  refuse_if(asked.iterations || asked.keep_going, "--precision decides when a point ends",
            "leave --iterations and --keep-going out; --duration is its limit");
  refuse_if(
      work.mode == Mode::stream ||
          (work.mode == Mode::bandwidth && (asked.bidirectional || work.may_lose_messages())),
      "--precision needs a client that sees every message arrive",
      "give --duration in its place for --stream, --bidirectional, and the bandwidth of UC and UD");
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
  refuse_if(asked.keep_going && asked.iterations, "--keep-going goes on until --duration ends",
            "give --duration in place of --iterations");
  refuse_if(asked.keep_going && work.may_lose_messages(),
            fmt::format("{} has no connection that an outage would end", work.transport.label),
            "leave --keep-going out, and watch the intervals; or use --qp-type rc");
  refuse_if(!work.uses_receives() && (asked.srq || asked.receive_depth),
            fmt::format("{} takes no receives, so --{} means nothing",
                        work.mix ? "this --mix" : fmt::format("--op {}", traits_of(work.op).name),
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
  refuse_bad_shape(work);
  refuse_bad_precision(work);
  refuse_bad_marker(work);
  refuse_what_rdma_forbids(work);
  refuse_untouchable_memory(work);
  refuse_idle_options(work);
}

}  // namespace rdmascope::datapath
