#include "base/fault_json.h"
#include "cm/faults.h"
#include "cm/policies.h"
#include "cm/rdma_acceptor.h"
#include "datapath/cm_connections.h"
#include "datapath/port_exchange.h"
#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"
#include "doctor/host_checks.h"
#include "doctor/known_path.h"
#include "doctor/path_checks.h"
#include "doctor/probe.h"
#include "doctor/questions.h"
#include "host/arp.h"
#include "run/run_end.h"

namespace rdmascope::doctor {
namespace {

class PathServer {
 public:
  explicit PathServer(Session& session) : session_(session), options_(session.options<Options>()) {}

  void answer_all() {
    while (true) {
      const Json question = next_question();
      const Question about = question.at("about");
      if (about != Question::accepted) acceptor_.reset();
      if (about == Question::end) return;
      Json reply;
      try {
        reply = answer(about, question);
      } catch (const Error& error) {
        session_.stop().check();
        reply = {{"fault", fault_to_json(diagnosis::explain(error.fault()))}};
      }
      session_.channel().send("answer", reply);
    }
  }

 private:
  // The client's heartbeat bounds this.
  Json next_question() {
    while (true) {
      if (acceptor_) acceptor_->await(10ms);
      const Deadline deadline = Deadline::after(acceptor_ ? 0s : 1s);
      if (auto question = session_.channel().receive_until(deadline, session_.stop()))
        return *question;
    }
  }

  Json answer(Question about, const Json& question) {
    if (about == Question::checks) return check_this_host();
    if (about == Question::accepted) return await_established();
    if (about == Question::neighbour) return find_neighbour();
    if (about == Question::port) {
      const verbs::Endpoint& own = session_.endpoint(datapath::family_of(question));
      ports_ = {datapath::describe_port(own), question};
      ports_.own["facts"] = own.describe();
      ports_.own["arp_rivals"] = arp_rivals_by_address(own);
      return ports_.own;
    }
    options_.path.mtu = question.at("mtu").get<uint32_t>();
    options_.path.validate();
    if (about == Question::listen) return listen(question.contains("end"));
    const datapath::Route route = route_between(end_of(session_), ports_, options_.path);
    probe_.emplace(session_.endpoint().port, true, session_.stop()).join(question.at("end"), route);
    return {{"end", probe_->describe()}};
  }

  Json listen(bool for_probe) {
    const verbs::Endpoint& endpoint = session_.endpoint();
    const host::Address address = endpoint.cm_address();
    Json listener{{"address", address.host()}};
    link_ = {.path = options_.path, .timeout = options_.common.timeout};
    cm::QpSupplier* qps = &idle_qps_;
    if (for_probe) {
      listener["end"] = probe_.emplace(endpoint.port, true, session_.stop()).describe();
      link_.remote_access = Probe::kTargetAccess;
      qps = &probe_qps_.emplace(std::vector{&probe_->qp()}, Side::server);
    }
    listener["port"] =
        acceptor_.emplace(address.with_port(0), 1, 1, link_, *qps, session_.stop()).port();
    return listener;
  }

  Json find_neighbour() {
    const auto client = host::Address::parse(ports_.remote.value("ip_address", ""));
    const std::string interface = diagnosis::path_of(session_.endpoint(), client).interface;
    return {{"hardware_address", client ? host::neighbour_of(*client, interface) : ""}};
  }

  Json await_established() {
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

  Json check_this_host() const {
    Json list = Json::array();
    for (const Check& check : check_host(options_.common.port))
      list.push_back(check_to_message(check));
    return {{"checks", std::move(list)}};
  }

  Session& session_;
  Options options_;
  datapath::PortPair ports_;
  cm::LinkSettings link_;
  cm::IdleQps idle_qps_;
  std::optional<Probe> probe_;
  std::optional<datapath::ExistingQps> probe_qps_;
  std::optional<cm::RdmaAcceptor> acceptor_;
};

}  // namespace

void answer_path_checks(Session& session) { PathServer(session).answer_all(); }

}  // namespace rdmascope::doctor
