#include "compat/common.h"

#include <fmt/format.h>

#include "catalog/schemas.h"
#include "host/routes.h"
#include "host/sysfs.h"
#include "judge/verdict.h"
#include "report/output.h"
#include "rounds/runner.h"
#include "wire/socket.h"

namespace rdmascope::compat {

bool shows(const Descriptor& socket, short events) {
  pollfd watched{socket.get(), events, 0};
  return poll(&watched, 1, 0) > 0;
}

void Callers::take_speakers(std::vector<Descriptor>& spoken, const Stop& stop) {
  constexpr size_t kMostSilent = 64;
  if (stop.wait_for(listener_.get(), Deadline::after(silent_.empty() ? 20ms : 2ms))) {
    if (Descriptor socket = wire::accept_from(listener_)) silent_.push_back(std::move(socket));
  }
  if (silent_.size() > wanted_ + kMostSilent) silent_.erase(silent_.begin());
  std::erase_if(silent_, [&](Descriptor& socket) {
    char first = 0;
    const ssize_t count = recv(socket.get(), &first, 1, MSG_PEEK);
    if (count < 0) return errno != EAGAIN;
    if (count > 0 && may_start_with_(first) && spoken.size() < wanted_)
      spoken.push_back(std::move(socket));
    return true;
  });
}

void SharedFlags::describe_addresses(options::Table& table, const char* port_help) {
  table
      .text("server", "HOST", server,
            "the server to connect to; without this option, be the server")
      .letter('s');
  table.text("bind", "ADDR", bind, "the local address").letter('b');
  table.count("port", port, port_help).at_least(1).letter('p');
}

void SharedFlags::describe_timeout_and_json(options::Table& table) {
  table.duration("timeout", timeout, "the longest silence from the peer or the device")
      .range(nanoseconds(10ms), nanoseconds(24h));
  table.text("json", "FILE", json, "write the result as JSON; - is standard output");
}

void SharedFlags::print(const std::string& text) const {
  if (report::OutputOptions{.json = json}.shows_tables()) std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

int run_and_publish(const Invocation& invocation, const SharedFlags& flags, const char* benchmark,
                    const std::function<void(result::Document&)>& measure) {
  const report::OutputOptions output{.json = flags.json, .others = flags.other_files};
  report::check_files(output.files());
  output.begin();
  Clock::calibrate();
  result::Document document = result::start_document(invocation.command_line);
  const host::Watchdog watchdog =
      publish_if_stuck(flags.timeout, invocation.interrupt, {.benchmark = benchmark}, document,
                       [&](const result::Document& stuck) {
                         report::publish_files(stuck, {.json = flags.json, .quiet = true});
                       });
  measure(document);
  for (result::Result& result : document.results) mark_queued_steps(result);
  judge::judge_as_it_stands(document, invocation.interrupt.is_raised(), /*may_skip=*/false);
  report::publish_files(document, output);
  return judge::exit_code_of(document, invocation.interrupt);
}

result::Result measure_alone(result::Result result, Side side, const Interrupt& interrupt,
                             const std::optional<host::Address>& rdma_address,
                             result::Document& document,
                             const std::function<void(Session&)>& work) {
  const bool names_port = rdma_address && !rdma_address->is_any() && !rdma_address->is_loopback();
  if (names_port) result.parameters["bind"] = rdma_address->host();
  Progress unseen;
  Session session(side, result, {}, {interrupt, unseen});
  try {
    if (names_port) session.endpoint();
    work(session);
  } catch (const std::exception&) {
    Fault fault = current_fault();
    // A shard's first fault is thrown to end the run, and comes with its recorder as well.
    if (std::ranges::count(result.errors, fault.message, &Fault::message) == 0)
      session.add_error(std::move(fault));
  }
  if (const auto facts = session.conclude()) document.record_host(*facts);
  return result;
}

host::Address address_of(const std::string& name, Duration timeout, const Stop& stop, int family) {
  const auto addresses = host::resolve({name, 0}, Deadline::after(timeout), stop);
  const auto preferred = std::ranges::find(addresses, family, &host::Address::family);
  return preferred == addresses.end() ? addresses.front() : *preferred;
}

host::Address listening_address(const std::string& bind, Duration timeout, const Stop& stop) {
  // Only the IPv6 wildcard takes both families, and only where this reads 0.
  const int family = host::read_line("/proc/sys/net/ipv6/bindv6only") == "0" ? AF_INET6 : AF_INET;
  const auto address = bind.empty() ? host::Address::any(family) : address_of(bind, timeout, stop);
  const bool is_any = address.is_any() || address.is_loopback();
  const verbs::Endpoint endpoint = find_endpoint({.bind = is_any ? "" : address.host()});
  // An iWARP listener of one family refuses the other's requests.
  if (bind.empty() && endpoint.port.is_iwarp) {
    return host::Address::any(endpoint.cm_address().family());
  }
  return address.is_loopback() ? endpoint.cm_address() : address;
}

CmAddresses route_to(const host::HostAndPort& server, const std::string& bind, Duration timeout,
                     const Stop& stop, const std::string& device, int family) {
  verbs::PortOptions port{.device = device};
  if (!bind.empty()) {
    const host::Address bound = address_of(bind, timeout, stop, family);
    if (!bound.is_loopback()) port.bind = bound.host();
    family = bound.family();
  }
  const host::Address destination = address_of(server.host, timeout, stop, family);
  const host::Address source =
      find_endpoint(port, host::source_toward(destination.with_port(server.port)),
                    destination.family())
          .cm_address();
  const host::Address reached = destination.is_loopback() ? source : destination;
  return {source, reached.on_interface(host::interface_of(source)).with_port(server.port)};
}

bool found_no_listener(const cm::StepRecorder& recorder) {
  return std::ranges::count(recorder.faults(), ECONNREFUSED, &Fault::error_number) > 0;
}

Fault other_count_fault(std::string message, bool is_certain, std::string_view flags) {
  return {.message = std::move(message),
          .cause = fmt::format("the other end was started with another count ({}){}", flags,
                               is_certain ? "" : ", or it has failed or stopped"),
          .remedy = fmt::format("start both ends with the same {}{}", flags,
                                is_certain ? "" : "; read the other end's output")};
}

Error too_few_made(uint64_t made, uint64_t wanted) {
  return Error(
      other_count_fault(fmt::format("only {} of {} connections were made", made, wanted), false));
}

void refuse_surplus(const cm::Acceptor& acceptor, uint64_t expected) {
  if (acceptor.counts().requested <= expected) return;
  throw Error(
      other_count_fault(fmt::format("more than the expected {} connections came", expected), true));
}

}  // namespace rdmascope::compat
