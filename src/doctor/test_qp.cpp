#include "doctor/path.h"

#include "datapath/single_request.h"

namespace rdmascope::doctor {

TestQp::TestQp(const verbs::Port& port, bool is_target, const Stop& stop)
    : stop_(stop),
      remote_access_(is_target ? kTargetAccess : 0),
      device_(port.device),
      pd_(verbs::allocate_pd(device_.context())),
      // On iWARP the answer to a READ is a WRITE.
      region_(
          *pd_, 2 * kLargestMessage,
          IBV_ACCESS_LOCAL_WRITE | remote_access_ | (port.is_iwarp ? IBV_ACCESS_REMOTE_WRITE : 0),
          stop),
      completions_(device_.context(), static_cast<uint64_t>(device_.limits().max_cqe),
                   {.entries_per_qp = 2, .sleeps = true}),
      qp_(verbs::create_qp(*pd_, {.cq = &completions_.for_qp(0)})) {}

TestTarget TestQp::describe() const {
  const bool is_target = remote_access_ != 0;
  return {qp_->qp_num, is_target ? region_.slots(0, 0).address(0) : 0,
          is_target ? region_.remote_key() : 0};
}

void TestQp::join(const TestTarget& remote, const datapath::Route& route) {
  route.join(*qp_, remote.qp, remote_access_);
  aim(remote);
}

void TestQp::aim(const TestTarget& remote) {
  destination_ = {.address = remote.buffer, .key = remote.key};
}

Duration TestQp::echo(size_t bytes, Duration longest_wait) {
  std::byte* const data = region_.slots(0, 0).first;
  for (size_t index = 0; index < bytes; ++index)
    data[index] = static_cast<std::byte>(index % 251 + 1);
  const uint64_t start = Clock::now();
  transfer(datapath::Operation::write, 0, bytes, longest_wait);
  transfer(datapath::Operation::read, kLargestMessage, bytes, longest_wait);
  const Duration taken(Clock::now() - start);
  if (!std::equal(data, data + bytes, data + kLargestMessage)) {
    throw Error(
        {.message = "a message came back changed",
         .cause = "an adapter, its driver or the memory damages data",
         .remedy =
             "read dmesg on both hosts, and try other ports; rdmascope check shows how often"});
  }
  return taken;
}

void TestQp::transfer(datapath::Operation operation, size_t offset, size_t bytes,
                      Duration longest_wait) {
  datapath::Sender sender(*qp_, {.operation = operation, .size = static_cast<uint32_t>(bytes)},
                          region_.slots(offset, 0), destination_);
  datapath::send_and_wait(sender, completions_, longest_wait, stop_);
}

}  // namespace rdmascope::doctor
