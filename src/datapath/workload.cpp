#include "datapath/workload.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "datapath/device_limits.h"
#include "host/threads.h"

namespace rdmascope::datapath {
namespace {

constexpr uint64_t kCacheLine = 64;
// The defaults keep these many bytes in one batch, in flight, and in the slots of a pass.
constexpr uint64_t kBatchBytes = 256 * kKiB;
constexpr uint64_t kFlightBytes = 8 * kMiB;
constexpr uint64_t kSlotBytes = 32 * kMiB;
constexpr uint64_t kLargestBatch = 128;
// Enough requests to hide what one completion costs.
constexpr uint64_t kFewestForACompletion = 16;

Operation default_operation(const Workload& work) {
  const bool sends = work.mode == Mode::ping_pong || !work.transport.has(Operation::write) ||
                     !work.hardware.has_writes || work.asked.srq;
  return sends && work.mode != Mode::stream ? Operation::send : Operation::write;
}

// Adapters and switches hash each QP onto one cable of a bond, so a few could all land on the same.
uint32_t default_qps(const Workload& work) {
  constexpr uint32_t kForACable = 8;
  const bool fills_bond = work.hardware.cables > 1 && work.mode == Mode::bandwidth &&
                          (!work.asked.flow_label || work.asked.flow_label_step) &&
                          !work.asked.rate && !work.asked.working_set;
  return fills_bond ? kForACable * std::min(work.hardware.cables, 8U) : 1;
}

std::optional<Mix> mix_of(const WorkloadOptions& options) {
  return options.mix.empty() ? std::nullopt : std::optional(Mix(options.mix));
}

uint64_t default_size(const Workload& work) {
  if (work.mix) return work.mix->largest_size();
  if (work.is_atomic() || work.mode == Mode::ping_pong) return 8;
  if (work.mode == Mode::stream) return 4 * kKiB;
  if (work.transport.is_one_packet) return kKiB;
  // A datagram's SEND has a limit of its own, which is about 8 KiB on EFA.
  return work.op == Operation::send && !work.transport.is_connected ? 4 * kKiB : 64 * kKiB;
}

uint64_t typical_size(const Workload& work) {
  return work.mix ? static_cast<uint64_t>(work.mix->mean_size()) : work.largest_size();
}

// How many messages fit in `bytes`, within bounds.
uint64_t fitting(uint64_t bytes, uint64_t size, uint64_t fewest, uint64_t most) {
  return std::clamp(bytes / std::max<uint64_t>(size, 1), fewest, std::max(fewest, most));
}

uint64_t divided_up(uint64_t whole, uint64_t parts) { return (whole + parts - 1) / parts; }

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
  refuse_if(asked.ece == Ece::on && !is_rc, "only RC has --ece", "leave it out");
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

/// Throws a usage error for a mix that RDMA forbids, or in which an option would mean nothing.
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

}  // namespace

Workload::Workload(const WorkloadOptions& options, Mode chosen_mode, uint32_t thread_count,
                   const Hardware& its_hardware)
    : asked(options),
      hardware(its_hardware),
      mode(chosen_mode),
      transport(options.qp_type ? kTransports.at(static_cast<size_t>(*options.qp_type))
                                : default_transport_of(*hardware.provider)),
      mix(mix_of(options)),
      op(mix ? mix->at(0).op : options.op.value_or(default_operation(*this))),
      ranges(options.ranges.value_or(1)),
      threads(thread_count) {
  size = static_cast<uint32_t>(options.size.value_or(default_size(*this)));
  qps = std::max(options.qps.value_or(default_qps(*this)), threads);
  if (asked.peer_memory.empty()) asked.peer_memory = memory::Place::parse(asked.memory.place).kind;
  untouchable_ = {
      !asked.memory.source().cpu_may_touch,
      memory::Place::parse(asked.peer_memory, "--peer-memory").is_gpu() ||
          (asked.memory.given_source != nullptr && !asked.memory.source().cpu_may_touch)};
  refuse_bad_mix(*this);
  is_built = transport.needs_builder;
  registration = asked.registration;
  // A marker proves nothing of the bytes before it if the device may reorder them.
  registration.relaxed_ordering |=
      !asked.no_relaxed_ordering && !uses_marker() && verbs::can_relax_ordering();
  settle_amount();
  settle_queues();
  settle_slots();
  settle_working_set();
}

void Workload::settle_amount() {
  iterations = asked.iterations.value_or(0);
  duration = asked.duration.value_or(iterations > 0 ? 0s : asked.precision ? 10s : 1s);
  uint64_t enough = fitting(kMiB, typical_size(*this), 0, std::max<uint64_t>(100, qps));
  if (iterations > 0) enough = std::min(enough, std::max<uint64_t>(iterations / 10, qps));
  // The measured messages then start where the mix does.
  if (mix) enough -= enough % (mix->period() * qps);
  warmup = asked.warmup.value_or(enough);
}

uint32_t Workload::settle(const char* name, std::optional<uint32_t> wanted, uint64_t preferred,
                          uint32_t most, std::string_view why) {
  if (wanted > most) {
    adjustments.push_back(fmt::format("--{} is {}, not {}: {}", name, most, *wanted, why));
  }
  return static_cast<uint32_t>(std::clamp<uint64_t>(wanted ? *wanted : preferred, 1, most));
}

void Workload::settle_queues() {
  const bool is_ping_pong = mode == Mode::ping_pong;
  const uint64_t typical = typical_size(*this);
  const uint64_t deep = fitting(kFlightBytes, typical * qps, 2, typical <= 4 * kKiB ? 256 : 128);
  depth = asked.depth.value_or(std::max({is_ping_pong ? 16 : static_cast<uint32_t>(deep),
                                         asked.batch.value_or(1), asked.signal_every.value_or(1)}));

  // Two batches in flight keep the device busy while one is posted. A paced run takes no more
  // than is due in a millisecond.
  uint64_t group = fitting(kBatchBytes, typical, 1, std::min<uint64_t>(kLargestBatch, depth / 2));
  if (asked.rate) group = std::min(group, *asked.rate / 1000 / qps);
  if (mode == Mode::bandwidth) {
    batch = settle("batch", asked.batch, group, depth, "the send queue holds no more");
    group = batch >= kFewestForACompletion ? batch : std::max<uint64_t>(group / batch, 1) * batch;
  } else {
    batch = settle("batch", asked.batch, 1, 1, "latency times each post by itself");
    group = is_ping_pong ? 1 : std::min(group, kFewestForACompletion);
  }
  if (hardware.provider->signals_every_send) {
    signal_every =
        settle("signal-every", asked.signal_every, 1, 1, "this device signals every send");
  } else if (is_ping_pong && fetches()) {
    signal_every =
        settle("signal-every", asked.signal_every, 1, 1, "only its completion ends a round trip");
  } else {
    signal_every = settle("signal-every", asked.signal_every, group, depth,
                          "a full send queue must hold a signalled request");
  }

  receive_depth = asked.receive_depth.value_or(is_ping_pong ? 2 : std::max(512U, depth));
  settle_inline(Side::client);
}

void Workload::take_side(Side side) {
  if (side == Side::server) asked.memory.place = asked.peer_memory;
  settle_inline(side);
}

void Workload::settle_inline(Side side) {
  const uint32_t small = mode == Mode::bandwidth ? hardware.provider->bulk_inline_bytes : 256;
  uint32_t wanted = 0;
  for (uint64_t number = 0; number < (mix ? mix->period() : 1); ++number) {
    const Message one = message(side, number);
    if (one.size <= small && !one.fetches()) wanted = std::max(wanted, one.size);
  }
  // The device must fetch a message, or it would look at neither its ranges nor its region.
  const bool is_fetched = ranges > 1 || asked.regions || asked.working_set;
  inline_bytes =
      asked.inline_bytes.value_or(asked.memory.source().cpu_may_touch && !is_fetched ? wanted : 0);
}

void Workload::resize(uint32_t message_bytes) {
  size = message_bytes;
  settle_slots();
}

void Workload::settle_slots() {
  const uint64_t bytes = std::max<uint64_t>(largest_size(), 1) + transport.receive_header;
  stride = (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  if (is_slotted()) {
    uint64_t most = mode == Mode::stream ? 8192 : 1024;
    if (iterations > 0) most = std::min(most, (iterations + qps - 1) / qps);
    slots = static_cast<uint32_t>(fitting(kSlotBytes, stride * qps, 1, most));
    receive_depth = asked.receive_depth.value_or(slots);
  } else if (mode == Mode::bandwidth) {
    // Successive small messages go to different cache lines, which a device writes faster.
    const bool walks_singly = walked_bytes > 0 && batch == 1;
    slots = static_cast<uint32_t>(fitting(4 * kKiB, stride, 1, walks_singly ? UINT32_MAX : batch));
  }
  if (asked.verify && has(Operation::send)) slots = std::max(slots, receive_depth);
}

uint32_t Workload::receive_slots() const {
  const bool walks = mode == Mode::bandwidth && has(Operation::send) && !asked.verify;
  return walks ? static_cast<uint32_t>(fitting(4 * kKiB, stride, 1, UINT32_MAX)) : 1;
}

bool Workload::uses_receives() const {
  if (mix) return has_any(set_of(Operation::send, Operation::write_imm));
  // Nothing but an immediate tells the target of a UC WRITE that it has arrived.
  if (op == Operation::write) return may_lose_messages() && !uses_marker() && !asked.is_plain;
  return !fetches();
}

bool Workload::shares_slots() const {
  return largest_size() > 4 * kKiB && !asked.verify && !uses_marker() && walked_bytes == 0;
}

std::optional<uint32_t> Workload::flow_label_of(uint32_t index) const {
  if (!asked.flow_label && !asked.flow_label_step) return {};
  // A label of 0 has the device choose, so the count goes from the highest to 1.
  const uint64_t label =
      asked.flow_label.value_or(1) + uint64_t{index} * asked.flow_label_step.value_or(0);
  return static_cast<uint32_t>((label - 1) % IB_GRH_FLOWLABEL_MASK + 1);
}

unsigned Workload::remote_access() const {
  unsigned access = 0;
  for (size_t index = 0; index < kOperations.size(); ++index) {
    if (has(static_cast<Operation>(index))) access |= kOperations.at(index).remote_access;
  }
  return access;
}

uint64_t Workload::buffer_bytes(size_t thread, uint64_t peers) const {
  if (regions > 0) return region_bytes * regions_of(thread) * peers;
  return qp_bytes() * (shares_slots() ? 1 : host::share_of(qps, thread, threads) * peers);
}

bool Workload::spins(Side side) const {
  return asked.wait == Wait::poll && (posts(side) || receives(side) || uses_marker());
}

uint64_t Workload::built_operations() const {
  uint64_t flags = 0;
  for (size_t index = 0; index < kOperations.size() && is_built; ++index) {
    if (has(static_cast<Operation>(index))) flags |= kOperations.at(index).built_operations;
  }
  return flags;
}

uint64_t Workload::server_bytes() const {
  // A receive costs a queue entry and a completion; a send, those and its work request.
  const uint64_t queue_bytes = 256 * uint64_t{depth} + 128 * uint64_t{receive_depth};
  // The kernel keeps about 1 KiB for each region.
  const Uint128 each = regions > 0 ? Uint128{region_bytes + kKiB} * regions
                                   : Uint128{qp_bytes()} * (shares_slots() ? threads : qps);
  const Uint128 bytes = each * buffers(Side::server) + Uint128{queue_bytes} * qps;
  return static_cast<uint64_t>(std::min<Uint128>(bytes, options::kMax));
}

void Workload::settle_working_set() {
  if (!asked.regions && !asked.working_set) return;
  regions = std::max(asked.regions.value_or(1), threads);
  if (regions > asked.regions.value_or(regions)) {
    adjustments.push_back(fmt::format("--regions is {}, not {}: each thread has its own", regions,
                                      asked.regions.value_or(0)));
  }
  const uint64_t thread_regions = regions / threads;
  const uint64_t thread_qps = divided_up(qps, threads);
  if (!asked.working_set) {
    // Each region has a page of its own, and every one is used.
    const uint64_t places =
        thread_qps *
        std::max<uint64_t>(slots, divided_up(divided_up(regions, threads), thread_qps));
    const uint64_t each = walks_exclusively() ? divided_up(places, thread_regions) : 1;
    region_bytes = divided_up(each * stride, 4 * kKiB) * 4 * kKiB;
    return;
  }
  region_bytes = *asked.working_set / regions / stride * stride;
  const uint64_t room = thread_regions * (region_bytes / stride) / thread_qps;
  const uint64_t fewest = asked.verify && has(Operation::send)
                              ? asked.receive_depth.value_or(is_slotted() ? 1 : receive_depth)
                              : 1;
  if (region_bytes == 0 || (walks_exclusively() && room < fewest)) {
    const uint64_t each = walks_exclusively() ? divided_up(fewest * thread_qps, thread_regions) : 1;
    throw usage_error(fmt::format("--working-set {} has too little room for {} and messages of {}",
                                  format_size(*asked.working_set), format_count(regions, "region"),
                                  format_size(largest_size())),
                      fmt::format("give at least {}, or leave it out", each * stride * regions));
  }
  if (!is_slotted() || room >= slots) return;
  slots = static_cast<uint32_t>(room);
  receive_depth = asked.receive_depth.value_or(slots);
}

WorkingSet Workload::working_set_of(size_t thread, uint64_t address, const uint32_t* keys) const {
  return {address, keys, regions_of(thread), region_bytes, stride};
}

uint32_t Workload::regions_of(size_t thread) const {
  return static_cast<uint32_t>(host::share_of(regions, thread, threads));
}

}  // namespace rdmascope::datapath
