// The calls of `rdmascope connect` and nothing else: phased, one blocking thread on each end, no
// deadlines, and one clock reading at each end of the run. Prints the nanoseconds that it took.
//
// usage: bare-connect ADDRESS CONNECTIONS real|none

#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

void check(bool succeeded, const char* what) {
  if (succeeded) return;
  std::perror(what);
  std::exit(1);
}

struct Connection {
  rdma_cm_id* id = nullptr;
  ibv_qp* qp = nullptr;
};

constexpr size_t kBacklog = 1024;

// More requests at once would be dropped, and sent again seconds later.
template <typename Ask, typename Answer>
void in_backlogs(std::vector<Connection>& connections, Ask ask, Answer answer) {
  size_t awaited = 0;
  for (Connection& each : connections) {
    ask(each);
    for (++awaited; awaited >= kBacklog; --awaited) answer();
  }
  for (; awaited > 0; --awaited) answer();
}

class End {
 public:
  End(sockaddr_storage address, bool has_qps, uint32_t first_qp_number)
      : address_(address), has_qps_(has_qps), next_qp_number_(first_qp_number) {
    check(channel_ != nullptr, "rdma_create_event_channel");
    check(rdma_create_id(channel_, &anchor_, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    check(rdma_bind_addr(anchor_, as_socket_address(address_)) == 0, "rdma_bind_addr");
    pd_ = ibv_alloc_pd(anchor_->verbs);
    cq_ = ibv_create_cq(anchor_->verbs, 1, nullptr, nullptr, 0);
    check(pd_ != nullptr && cq_ != nullptr, "ibv_create_cq");
  }

  sockaddr_storage listen() {
    check(rdma_listen(anchor_, kBacklog) == 0, "rdma_listen");
    return anchor_->route.addr.src_storage;
  }

  void serve(std::vector<Connection>& connections) {
    size_t requested = 0;
    for (size_t ended = 0; ended < connections.size();) {
      const rdma_cm_event event = next_event();
      if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        Connection& connection = connections.at(requested++);
        connection.id = event.id;
        create_qp(connection);
        for (const auto state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
          move_qp(connection, state);
        rdma_conn_param parameters = parameters_of(connection);
        check(rdma_accept(event.id, &parameters) == 0, "rdma_accept");
      } else if (event.event == RDMA_CM_EVENT_DISCONNECTED) {
        rdma_disconnect(event.id);
        ++ended;
      }
    }
  }

  void dial(std::vector<Connection>& connections, sockaddr_storage listener) {
    sockaddr* source = as_socket_address(address_);
    for (Connection& each : connections)
      check(rdma_create_id(channel_, &each.id, &each, RDMA_PS_TCP) == 0, "rdma_create_id");
    for (Connection& each : connections)
      check(rdma_bind_addr(each.id, source) == 0, "rdma_bind_addr");
    for (Connection& each : connections)
      check(rdma_resolve_addr(each.id, source, as_socket_address(listener), 2000) == 0,
            "rdma_resolve_addr");
    for (size_t left = connections.size(); left > 0; --left) await(RDMA_CM_EVENT_ADDR_RESOLVED);
    for (Connection& each : connections)
      check(rdma_resolve_route(each.id, 2000) == 0, "rdma_resolve_route");
    for (size_t left = connections.size(); left > 0; --left) await(RDMA_CM_EVENT_ROUTE_RESOLVED);
    for (Connection& each : connections) create_qp(each);
    for (Connection& each : connections) move_qp(each, IBV_QPS_INIT);
    in_backlogs(
        connections,
        [&](Connection& each) {
          rdma_conn_param parameters = parameters_of(each);
          check(rdma_connect(each.id, &parameters) == 0, "rdma_connect");
        },
        [&] {
          const Connection& answered = await(RDMA_CM_EVENT_CONNECT_RESPONSE);
          move_qp(answered, IBV_QPS_RTR);
          move_qp(answered, IBV_QPS_RTS);
          check(rdma_establish(answered.id) == 0, "rdma_establish");
        });
  }

  void hang_up(std::vector<Connection>& connections) {
    in_backlogs(
        connections, [](const Connection& each) { rdma_disconnect(each.id); },
        [&] { await(RDMA_CM_EVENT_DISCONNECTED); });
  }

  static void destroy(const std::vector<Connection>& connections) {
    for (const Connection& each : connections) {
      if (each.qp != nullptr) ibv_destroy_qp(each.qp);
      rdma_destroy_id(each.id);
    }
  }

 private:
  static sockaddr* as_socket_address(sockaddr_storage& storage) {
    return reinterpret_cast<sockaddr*>(&storage);
  }

  rdma_cm_event next_event() {
    rdma_cm_event* event = nullptr;
    check(rdma_get_cm_event(channel_, &event) == 0, "rdma_get_cm_event");
    const rdma_cm_event copy = *event;
    rdma_ack_cm_event(event);
    return copy;
  }

  const Connection& await(rdma_cm_event_type wanted) {
    rdma_cm_event event = next_event();
    while (event.event == RDMA_CM_EVENT_TIMEWAIT_EXIT) event = next_event();
    check(event.event == wanted, "an unexpected event");
    return *static_cast<const Connection*>(event.id->context);
  }

  void create_qp(Connection& connection) {
    if (!has_qps_) return;
    ibv_qp_init_attr attributes{
        .send_cq = cq_, .recv_cq = cq_, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    connection.qp = ibv_create_qp(pd_, &attributes);
    check(connection.qp != nullptr, "ibv_create_qp");
  }

  static void move_qp(const Connection& connection, ibv_qp_state state) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    check(rdma_init_qp_attr(connection.id, &attributes, &mask) == 0, "rdma_init_qp_attr");
    check(connection.qp == nullptr || ibv_modify_qp(connection.qp, &attributes, mask) == 0,
          "ibv_modify_qp");
  }

  rdma_conn_param parameters_of(const Connection& connection) {
    return {.responder_resources = 1,
            .initiator_depth = 1,
            .qp_num = connection.qp != nullptr ? connection.qp->qp_num : next_qp_number_++};
  }

  sockaddr_storage address_;
  bool has_qps_;
  uint32_t next_qp_number_;
  rdma_event_channel* channel_ = rdma_create_event_channel();
  rdma_cm_id* anchor_ = nullptr;
  ibv_pd* pd_ = nullptr;
  ibv_cq* cq_ = nullptr;
};

sockaddr_storage parse_address(const char* text) {
  addrinfo* found = nullptr;
  check(getaddrinfo(text, nullptr, nullptr, &found) == 0, text);
  sockaddr_storage address{};
  std::copy_n(reinterpret_cast<const char*>(found->ai_addr), found->ai_addrlen,
              reinterpret_cast<char*>(&address));
  freeaddrinfo(found);
  return address;
}

// Each end makes one connection to warm up, then the measured ones.
void run_server(int client, sockaddr_storage address, size_t count, bool has_qps) {
  End end(address, has_qps, 0x400000);
  const sockaddr_storage listener = end.listen();
  for (const size_t round : {size_t{1}, count}) {
    std::vector<Connection> connections(round);
    check(write(client, &listener, sizeof listener) > 0, "write");
    end.serve(connections);
    End::destroy(connections);
  }
}

std::chrono::nanoseconds run_client(int server, sockaddr_storage address, size_t count,
                                    bool has_qps) {
  End end(address, has_qps, 0x600000);
  std::chrono::nanoseconds elapsed{};
  for (const size_t round : {size_t{1}, count}) {
    std::vector<Connection> connections(round);
    sockaddr_storage listener{};
    check(read(server, &listener, sizeof listener) > 0, "read");
    const auto start = std::chrono::steady_clock::now();
    end.dial(connections, listener);
    elapsed = std::chrono::steady_clock::now() - start;
    end.hang_up(connections);
    End::destroy(connections);
  }
  return elapsed;
}

}  // namespace

int main(int argc, char** argv) {
  check(argc == 4, "usage: bare-connect ADDRESS CONNECTIONS real|none");
  const sockaddr_storage address = parse_address(argv[1]);
  const size_t count = std::strtoul(argv[2], nullptr, 10);
  const bool has_qps = std::string_view(argv[3]) == "real";
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "socketpair");
  const bool is_server = fork() == 0;
  close(ends[is_server ? 0 : 1]);
  if (is_server) {
    run_server(ends[1], address, count, has_qps);
    return 0;
  }
  std::printf("%ld\n", run_client(ends[0], address, count, has_qps).count());
  int status = 0;
  wait(&status);
  return status == 0 ? 0 : 1;
}
