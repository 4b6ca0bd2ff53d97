#include "mesh/flow_bounds.h"

namespace rdmascope::mesh {

Json figures_to_wire(const std::vector<FlowBound>& bounds) {
  Json listed = Json::array();
  for (const FlowBound& bound : bounds) {
    const result::Figure& figure = bound.figure;
    listed.push_back({{"name", figure.name}, {"of_server", figure.side == Side::server}});
    if (figure.statistic) listed.back()["statistic"] = name_of(*figure.statistic);
  }
  return listed;
}

std::vector<result::Figure> figures_from_wire(const Json& listed) {
  std::vector<result::Figure> figures;
  for (const Json& entry : listed) {
    const std::string name = entry.at("name");
    if (const auto statistic = result::statistic_named(entry.value("statistic", ""))) {
      const Side side = entry.value("of_server", false) ? Side::server : Side::client;
      figures.push_back(result::Figure::of(name, side, *statistic));
    } else if (name == result::kElapsed.name) {
      figures.push_back(result::Figure::of(result::kElapsed));
    } else {
      figures.push_back({.name = name});
    }
  }
  return figures;
}

void BoundTally::add(Flow flow, std::optional<double> value) {
  ++flows_;
  if (!value) {
    ++unknown_;
    return;
  }
  if (!bound_->is_met_by(*value)) unmet_.push_back({flow.from, flow.to, *value});
  if (worst_ && bound_->worse_of(*worst_, *value) == *worst_) return;
  worst_ = value;
  worst_flow_ = flow;
}

Json BoundTally::to_json() const {
  Json entry{{"expect", bound_->text},
             {"figure", bound_->figure.key()},
             {"flows", flows_},
             {"without_figure", unknown_},
             {"unmet", unmet_}};
  if (worst_) entry["worst"] = {worst_flow_.from, worst_flow_.to, *worst_};
  return entry;
}

}  // namespace rdmascope::mesh
