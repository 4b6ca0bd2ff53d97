#include "doctor/path.h"

#include "cm/events.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "datapath/receive_queue.h"
#include "datapath/single_request.h"
#include "diagnosis/explain.h"
#include "doctor/doctor.h"
#include "flow/examination.h"
#include "verbs/queue_pair.h"

namespace rdmascope::doctor {
namespace {

using About = Question::About;

class PathServer {
 public:
  explicit PathServer(Session& session) : session_(session), options_(session.options<Options>()) {}

  void answer_all() {
    while (true) {
      const Question question = next_question();
      if (question.about != About::accepted) acceptor_.reset();
      if (question.about == About::end) return;
      if (question.about == About::experiments) {
        experiments::assist(bench_of(session_));
        continue;
      }
      Answer reply;
      try {
        reply = answer(question);
      } catch (const Error& error) {
        session_.stop().check();
        reply.fault = diagnosis::explain(error.fault());
      }
      session_.channel().send(reply);
    }
  }

 private:
  // The client's heartbeat bounds this.
  Question next_question() {
    while (true) {
      if (acceptor_) acceptor_->await(10ms);
      const Deadline deadline = Deadline::after(acceptor_ ? 0s : 1s);
      if (auto question = session_.channel().receive_until(deadline, session_.stop()))
        return question->as<Question>();
    }
  }

  Answer answer(const Question& question) {
    if (question.about == About::checks) return {.checks = check_host(options_)};
    if (question.about == About::accepted) return await_established();
    const verbs::Endpoint& own = session_.endpoint();
    if (question.about == About::port) {
      ports_ = {describe_port(own), question.port};
      return {.port = ports_.own, .facts = own.describe()};
    }
    options_.path.mtu = question.mtu;
    options_.path.validate();
    if (question.about == About::listen) return listen(own, question.target.has_value());
    const datapath::Route route = route_between(session_, ports_, options_.path);
    TestQp& qp = test_qp_.emplace(own.port, true, session_.stop());
    qp.join(question.target.value_or(TestTarget()), route);
    return {.target = qp.describe()};
  }

  Answer listen(const verbs::Endpoint& own, bool for_test_qp) {
    const host::Address address = own.cm_address();
    Answer answer{.listener = {address.host()}};
    link_ = {.path = options_.path, .timeout = options_.common.timeout};
    cm::QpSupplier* qps = &idle_qps_;
    if (for_test_qp) {
      answer.target = test_qp_.emplace(own.port, true, session_.stop()).describe();
      link_.remote_access = TestQp::kTargetAccess;
      qps = &test_qps_.emplace(std::vector{&test_qp_->qp()}, Side::server);
    }
    answer.listener.port =
        acceptor_.emplace(address.with_port(0), 1, 1, link_, *qps, session_.stop()).port();
    return answer;
  }

  Answer await_established() {
    const Duration timeout = options_.common.timeout;
    const auto is_settled = [&] {
      return acceptor_->counts().established + acceptor_->counts().failed > 0;
    };
    if (!acceptor_ || !acceptor_->await_until(is_settled, timeout)) {
      throw Error(cm::silence_fault(cm::Step::accept_to_established, timeout, true));
    }
    cm::throw_first_fault(acceptor_->recorder());
    return {};
  }

  Session& session_;
  Options options_;
  ExchangedPorts ports_;
  cm::LinkSettings link_;
  cm::IdleQps idle_qps_;
  std::optional<TestQp> test_qp_;
  std::optional<ExistingQps> test_qps_;
  std::optional<cm::RdmaAcceptor> acceptor_;
};

}  // namespace

TestQp::TestQp(const verbs::Port& port, bool is_target, const Stop& stop)
    : stop_(stop),
      transport_(datapath::default_transport_of(port.provider())),
      remote_access_(is_target && !port.is_efa() ? kTargetAccess : 0),
      device_(port.device),
      pd_(verbs::allocate_pd(device_.context())),
      // On iWARP the answer to a READ is a WRITE.
      region_(
          *pd_, 2 * kLargestMessage,
          IBV_ACCESS_LOCAL_WRITE | remote_access_ | (port.is_iwarp ? IBV_ACCESS_REMOTE_WRITE : 0),
          stop),
      completions_(device_.context(), static_cast<uint64_t>(device_.limits().max_cqe),
                   {.entries_per_qp = 2, .sleeps = true}),
      qp_(verbs::create_qp(*pd_, {.type = transport_.qp_type,
                                  .cq = &completions_.for_qp(0),
                                  .operations = transport_.flags_for_sends()})) {}

TestTarget TestQp::describe() const {
  const bool is_target = remote_access_ != 0;
  return {qp_->qp_num, is_target ? region_.slots(0, 0).address(0) : 0,
          is_target ? region_.remote_key() : 0};
}

void TestQp::join(const TestTarget& remote, const datapath::Route& route) {
  route.join(*qp_, remote.qp, remote_access_);
  aim(remote);
  if (!route.needs_ah()) return;
  ah_ = route.create_ah(*pd_);
  destination_ = {.qp_number = remote.qp, .ah = ah_.get(), .qkey = datapath::kDatagramKey};
  datapath::ReceiveQueue(qp_.get(), nullptr,
                         {.bytes = kLargestMessage, .slots = region_.slots(kLargestMessage, 0)})
      .post_all();
}

void TestQp::aim(const TestTarget& remote) {
  destination_ = {.address = remote.buffer, .key = remote.key};
}

Duration TestQp::echo(size_t bytes, Duration longest_wait) {
  std::byte* const data = region_.slots(0, 0).first;
  for (size_t index = 0; index < bytes; ++index)
    data[index] = static_cast<std::byte>(index % 251 + 1);
  const uint64_t start = Clock::now();
  if (ah_) {
    transfer(datapath::Operation::send, 0, bytes, longest_wait);
    return Duration(Clock::now() - start);
  }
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
  datapath::Sender sender(*qp_,
                          {.operation = operation,
                           .size = static_cast<uint32_t>(bytes),
                           .is_built = transport_.needs_builder},
                          region_.slots(offset, 0), destination_);
  datapath::send_and_wait(sender, completions_, longest_wait, stop_);
}

void answer_path_checks(Session& session) { PathServer(session).answer_all(); }

}  // namespace rdmascope::doctor
