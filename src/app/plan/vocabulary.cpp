#include "app/plan/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rdmascope::app::plan {
namespace {

std::vector<std::string> words(std::string_view text) {
  return text.empty() ? std::vector<std::string>() : split(text, ' ');
}

struct Listing {
  std::string_view benchmark;
  std::string_view client_steps;
  std::string_view server_steps;
  std::string_view metrics;
};

constexpr auto kListings = std::to_array<Listing>({
    {.benchmark = "connect",
     .client_steps =
         "full_connect start_delay create_id bind_addr resolve_addr resolve_route create_qp "
         "init_qp_attr init_qp rtr_qp_attr rtr_qp rts_qp_attr rts_qp cm_connect establish "
         "disconnect destroy_id destroy_qp",
     .server_steps =
         "request_to_accept create_qp init_qp_attr init_qp rtr_qp_attr rtr_qp rts_qp_attr "
         "rts_qp accept accept_to_established disconnect destroy_id destroy_qp",
     .metrics = "completed failed connections_per_second highest_rate_per_second resolve_retries "
                "batches"},
    {.benchmark = "resource",
     .client_steps = "create destroy page_fault fill lock prefetch cleanup empty_cleanup",
     .metrics = "completed failed creates_per_second destroys_per_second ceiling leaked "
                "create_ns_per_gib destroy_ns_per_gib page_fault_ns_per_gib fill_ns_per_gib "
                "lock_ns_per_gib prefetch_ns_per_gib cleanup_ns_per_gib empty_cleanup_ns_per_gib"},
    {.benchmark = "latency",
     .client_steps = "round_trip post post_to_completion churn churned_round_trip churned_post "
                     "churned_post_to_completion",
     .server_steps = "arrival_gap churned_arrival_gap post post_to_completion churned_post "
                     "churned_post_to_completion",
     .metrics =
         "messages messages_per_second one_way_estimate_ns lost client_verified client_corrupt"
         " server_verified server_corrupt client_cycles_per_second server_cycles_per_second "
         "churn_per_second churn_mean_ratio churn_p50_ratio churn_p99_ratio"},
    {.benchmark = "bandwidth",
     .client_steps = "churn",
     .metrics =
         "messages bytes messages_per_second bytes_per_second bits_per_second "
         "client_bytes_per_second server_bytes_per_second link_fraction client_cpu_fraction "
         "server_cpu_fraction client_cpu_ns "
         "server_cpu_ns sent lost lost_fraction client_verified client_corrupt server_verified"
         " server_corrupt churn_per_second churned_messages churned_messages_per_second "
         "churned_bytes_per_second churn_rate_ratio"},
    {.benchmark = "check", .metrics = "completed failed messages corrupt"},
    {.benchmark = "startup",
     .client_steps =
         "first_byte list_devices open_device alloc_pd reg_mr create_cq open_cm resolve_addr "
         "resolve_route query_port create_qp init_qp cm_connect exchange rtr_qp rts_qp "
         "first_message fill_pool",
     .metrics = "completed failed unaccounted_ns"},
});

}  // namespace

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  names.reserve(kListings.size());
  for (const Listing& listing : kListings) names.emplace_back(listing.benchmark);
  return names;
}

Vocabulary vocabulary_of(std::string_view benchmark) {
  const auto* found = std::ranges::find(kListings, benchmark, &Listing::benchmark);
  if (found == kListings.end()) return {};
  return {words(found->client_steps), words(found->server_steps), words(found->metrics)};
}

void require_known(const std::string& word, const std::vector<std::string>& known,
                   const std::string& complaint) {
  if (std::ranges::count(known, word) > 0) return;
  const auto meant = nearest(word, known);
  std::string remedy =
      known.empty() ? "leave it out" : fmt::format("choose from {}", fmt::join(known, ", "));
  if (meant) remedy = "did you mean " + *meant + "?";
  throw usage_error(fmt::format("{} '{}'", complaint, word), remedy);
}

}  // namespace rdmascope::app::plan
