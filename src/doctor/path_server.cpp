#include "cm/faults.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "doctor/doctor.h"
#include "doctor/path.h"
#include "host/arp.h"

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
    if (question.about == About::checks) return {.checks = check_host(options_.common.port)};
    if (question.about == About::accepted) return await_established();
    const verbs::Endpoint& own = session_.endpoint();
    if (question.about == About::neighbour) {
      const std::optional<host::Address>& client = ports_.remote.ip_address;
      const std::string interface = diagnosis::path_of(own, client).interface;
      return {.hardware_address = client ? host::neighbour_of(*client, interface) : ""};
    }
    if (question.about == About::port) {
      ports_ = {describe_port(own), question.port};
      return {
          .port = ports_.own, .facts = own.describe(), .arp_rivals = arp_rivals_by_address(own)};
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

void answer_path_checks(Session& session) { PathServer(session).answer_all(); }

}  // namespace rdmascope::doctor
