#include "judge/judgement.h"

namespace rdmascope::judge {

// A port is as good as its best flow, since a partner can only hold it back.
void judge_by_ceilings(const Evidence& evidence, Judgement& judgement) {
  const double least = evidence.rules.least_share;
  if (least == 0) return;
  struct Record {
    const Observation* best = nullptr;
    size_t flows = 0;
    size_t with_more_qps = 0;
  };
  std::vector<std::array<Record, 2>> records(evidence.layout.endpoints());
  for (const Observation& run : evidence.runs) {
    if (run.share <= 0 || run.is_disturbed || run.is_loaded ||
        run.purpose == Purpose::small_packets)
      continue;
    for (Record* record : {&records[run.flow.from].front(), &records[run.flow.to].back()}) {
      if (record->best == nullptr || run.share > record->best->share) record->best = &run;
      ++record->flows;
      record->with_more_qps += run.purpose == Purpose::more_qps ? 1 : 0;
    }
  }
  std::vector<bool> is_explained(records.size());
  for (const Culprit& culprit : judgement.culprits) {
    const bool is_a_leaf = culprit.kind == result::Part::a_switch;
    for (uint32_t endpoint = 0; endpoint < records.size() && culprit.first < records.size();
         ++endpoint) {
      const Layout& layout = evidence.layout;
      is_explained[endpoint] = is_explained[endpoint] ||
                               (culprit.is_an_end() && endpoint == culprit.first) ||
                               (is_a_leaf && layout.map.leaf_of(endpoint) == culprit.first) ||
                               (culprit.kind == result::Part::host &&
                                layout.host_of[endpoint] == layout.host_of[culprit.first]) ||
                               (culprit.kind == result::Part::rail &&
                                layout.rail_of[endpoint] == layout.rail_of[culprit.first]);
    }
  }
  std::vector<Culprit> found;
  for (uint32_t endpoint = 0; endpoint < records.size(); ++endpoint) {
    for (const size_t role : {0U, 1U}) {
      const Record& record = records[endpoint][role];
      if (is_explained[endpoint] || record.best == nullptr || record.best->share >= least) continue;
      judgement.under_ceiling.push_back({endpoint, role == 0});
      if (record.with_more_qps == 0) {
        judgement.undecided += record.flows;
      } else if (!found.empty() && found.back().first == endpoint) {
        found.back().way = Culprit::Way::both;
      } else {
        found.push_back({.symptom = Symptom::ceiling,
                         .way = role == 0 ? Culprit::Way::from : Culprit::Way::to,
                         .first = endpoint,
                         .bad_flows = {*record.best},
                         .flows = record.flows});
      }
    }
  }
  std::ranges::move(found, std::back_inserter(judgement.culprits));
}

}  // namespace rdmascope::judge
