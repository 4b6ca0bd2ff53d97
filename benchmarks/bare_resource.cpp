// The least that a program can do to time creating and destroying one kind of object: the
// yardstick for `rdmascope resource`, with the same objects.
//
//     bare-resource KIND COUNT ITERATIONS    prints the mean ns to create, and to destroy

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace {

using rdmascope::Clock;

constexpr int kEntries = 4;
constexpr int kIpv4GidIndex = 1;

template <typename T>
T* made(T* object) {
  if (object != nullptr) return object;
  std::perror("bare-resource");
  std::exit(1);
}

struct Loop {
  size_t count;
  size_t iterations;

  template <typename Create, typename Destroy>
  void operator()(Create create, Destroy destroy) const {
    std::vector<decltype(create())> objects(count);
    uint64_t creating = 0;
    uint64_t destroying = 0;
    destroy(made(create()));
    for (size_t iteration = 0; iteration < iterations; ++iteration) {
      for (auto& object : objects) {
        const uint64_t start = Clock::ticks();
        object = create();
        creating += Clock::ticks() - start;
        made(object);
      }
      for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
        const uint64_t start = Clock::ticks();
        const int failed = destroy(*object);
        destroying += Clock::ticks() - start;
        if (failed != 0) made<void>(nullptr);
      }
    }
    const auto mean = [&](uint64_t ticks) {
      return static_cast<double>(Clock::to_nanoseconds(ticks)) /
             static_cast<double>(count * iterations);
    };
    std::printf("%f %f\n", mean(creating), mean(destroying));
  }
};

struct Kinds {
  Loop loop;
  ibv_device* device = made(made(ibv_get_device_list(nullptr))[0]);
  ibv_context* context = made(ibv_open_device(device));
  ibv_pd* domain = made(ibv_alloc_pd(context));

  void uctx() const {
    loop([&] { return ibv_open_device(device); }, ibv_close_device);
  }
  void pd() const {
    loop([&] { return ibv_alloc_pd(context); }, ibv_dealloc_pd);
  }
  void mr() const {
    alignas(4096) static std::array<char, 4096> page;
    page.fill(1);
    const unsigned access = IBV_ACCESS_LOCAL_WRITE;
    loop([&] { return ibv_reg_mr(domain, page.data(), page.size(), access); }, ibv_dereg_mr);
  }
  void mw() const {
    loop([&] { return ibv_alloc_mw(domain, IBV_MW_TYPE_2); }, ibv_dealloc_mw);
  }
  void channel() const {
    loop([&] { return ibv_create_comp_channel(context); }, ibv_destroy_comp_channel);
  }
  void cq() const {
    ibv_comp_channel* events = made(ibv_create_comp_channel(context));
    loop([&] { return ibv_create_cq(context, kEntries, nullptr, events, 0); }, ibv_destroy_cq);
  }
  void qp() const {
    ibv_cq* queue = made(ibv_create_cq(context, 1, nullptr, nullptr, 0));
    ibv_qp_init_attr shape{.send_cq = queue, .recv_cq = queue, .qp_type = IBV_QPT_RC};
    const auto create = [&] {
      shape.cap = {kEntries, kEntries, 1, 1, 0};
      return ibv_create_qp(domain, &shape);
    };
    loop(create, ibv_destroy_qp);
  }
  void srq() const {
    const auto create = [&] {
      ibv_srq_init_attr shape{.attr = {.max_wr = kEntries, .max_sge = 1}};
      return ibv_create_srq(domain, &shape);
    };
    loop(create, ibv_destroy_srq);
  }
  void ah() const {
    ibv_ah_attr address{
        .grh = {.sgid_index = kIpv4GidIndex, .hop_limit = 255}, .is_global = 1, .port_num = 1};
    ibv_query_gid(context, 1, kIpv4GidIndex, &address.grh.dgid);
    loop([&] { return ibv_create_ah(domain, &address); }, ibv_destroy_ah);
  }
  void cmid() const {
    rdma_event_channel* events = made(rdma_create_event_channel());
    const auto create = [&] {
      rdma_cm_id* id = nullptr;
      return rdma_create_id(events, &id, nullptr, RDMA_PS_TCP) == 0 ? id : nullptr;
    };
    loop(create, rdma_destroy_id);
  }
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (Kinds::*)() const> kinds{
      {"uctx", &Kinds::uctx},       {"pd", &Kinds::pd},    {"mr", &Kinds::mr}, {"mw", &Kinds::mw},
      {"channel", &Kinds::channel}, {"cq", &Kinds::cq},    {"qp", &Kinds::qp}, {"srq", &Kinds::srq},
      {"ah", &Kinds::ah},           {"cmid", &Kinds::cmid}};
  if (argc != 4 || !kinds.contains(argv[1])) {
    std::fputs("usage: bare-resource KIND COUNT ITERATIONS\n", stderr);
    return 2;
  }
  Clock::calibrate();
  const Loop loop{std::strtoull(argv[2], nullptr, 10), std::strtoull(argv[3], nullptr, 10)};
  std::invoke(kinds.at(argv[1]), Kinds{loop});
}
