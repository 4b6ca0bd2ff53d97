#include "benchmarks/startup/resources.h"

#include <climits>
#include <cstring>

#include "datapath/receive_queue.h"
#include "datapath/single_request.h"
#include "verbs/device.h"
#include "verbs/queue_pair.h"

namespace rdmascope::benchmarks::startup {
namespace {

// In private data, most significant bytes first.
struct MemoryOnWire {
  uint64_t address;
  uint64_t key;
};

}  // namespace

Resources::Resources(uint64_t bytes, uint32_t queue_depth, const verbs::Port& port,
                     const Stop& stop, const memory::Options& memory)
    : stop_(stop),
      queue_depth_(queue_depth),
      transport_(datapath::default_transport_of(port.provider())),
      reads_back_(port.is_iwarp),
      memory_(memory),
      no_scatter_(memory),
      buffer_(bytes, memory) {
  buffer_.prepare(stop);
}

void Resources::acquire(const std::string& device, Stopwatch& stopwatch) {
  stopwatch.time("list_devices", [&] {
    devices_ = verbs::own<verbs::DeviceList>(ibv_get_device_list(nullptr), "list the RDMA devices",
                                             "ibv_get_device_list");
  });
  stopwatch.time("open_device", [&] {
    context_ = verbs::own<verbs::Context>(ibv_open_device(&verbs::device_among(devices_, device)),
                                          "open the device", calls::kOpenDevice);
  });
  stopwatch.time("alloc_pd", [&] { pd_ = verbs::allocate_pd(*context_); });
  const unsigned access = IBV_ACCESS_LOCAL_WRITE | (reads_back_ ? kReadBackAccess : 0);
  verbs::DmaBuf exported;
  if (memory_.is_dmabuf())
    stopwatch.time("export_dmabuf", [&] { exported = buffer_.export_dmabuf(); });
  stopwatch.time("reg_mr", [&] {
    region_ = buffer_.register_on(*pd_, access, {}, exported);
    exported.descriptor.reset();
  });
  stopwatch.time("create_cq", [&] {
    completions_.emplace(*context_, INT_MAX,
                         datapath::CompletionQueues::Demand{
                             .entries_per_qp = uint64_t{send_depth()} + queue_depth_});
  });
}

verbs::Qp Resources::create_qp() const {
  return verbs::create_qp(*pd_, {.type = transport_.qp_type,
                                 .cq = &completions_->for_qp(0),
                                 .send_depth = send_depth(),
                                 .receive_depth = queue_depth_,
                                 .operations = transport_.flags_for_sends()});
}

void Resources::initialised(size_t /*slot*/, ibv_qp& qp) {
  qp_ = &qp;
  datapath::ReceiveQueue(qp_, nullptr, {.bytes = sizeof(TrialNumber), .slots = slots()}).post_all();
}

std::string_view Resources::private_data(size_t /*slot*/) {
  if (!reads_back_) return {};
  const MemoryOnWire own{htobe64(slots().address(0)), htobe64(region_->rkey)};
  return own_memory_.assign(reinterpret_cast<const char*>(&own), sizeof own);
}

void Resources::on_event(size_t /*slot*/, const cm::Event& event) {
  if (!reads_back_) return;
  MemoryOnWire peer{};
  if (event.private_data().size() < sizeof peer)
    throw protocol_error("it did not say where its memory is");
  std::memcpy(&peer, event.private_data().data(), sizeof peer);
  peer_memory_ = {.address = be64toh(peer.address),
                  .key = static_cast<uint32_t>(be64toh(peer.key))};
}

void Resources::prepare_send(TrialNumber number, const datapath::Destination& to) {
  number = htobe64(number);
  memory_.copy(memory::CopyDirection::into_buffer, buffer_.data(), &number, sizeof number);
  sender_.emplace(
      *qp_, datapath::Sender::Shape{.size = sizeof number, .is_built = transport_.needs_builder},
      slots(), to);
  if (!reads_back_) return;
  reader_.emplace(
      *qp_, datapath::Sender::Shape{.operation = datapath::Operation::read, .size = sizeof number},
      slots(), peer_memory_);
}

void Resources::send(Duration timeout) {
  post_one(*sender_);
  if (reader_) post_one(*reader_);
  await_one(*sender_, *completions_, timeout, stop_);
  if (reader_) await_one(*reader_, *completions_, timeout, stop_);
}

TrialNumber Resources::receive(Duration timeout) {
  await_completion(*completions_, "a receive", timeout, stop_);
  TrialNumber number = 0;
  std::memcpy(&number, buffer_.data(), sizeof number);
  return be64toh(number);
}

}  // namespace rdmascope::benchmarks::startup
