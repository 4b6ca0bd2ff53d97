#pragma once

#include "judge/evidence.h"

namespace rdmascope::judge {

/// Something that flows have in common, and that can be at fault.
struct Suspect {
  /// Of those that explain the same flows, the first is blamed.
  enum class Kind {

    port,          // of a host that has several
    host,          //
    dead_end,      // the link at which traces end
    link,          // one direction
    cable,         // both
    uplinks,       // of a leaf or a pod
    spine,         //
    leaf,          //
    silent_spine,  // the one at which the traces of a whole pod end
    inside,        // the paths within a leaf, or within a rail whose leaves are not known
    rail,
  };
  /// A host or port is bad in `both` roles, or as the client (`from`) or server (`to`) only. A link
  /// between two is bad with `both` as the client, or only `from` its first. A fabric's links are
  /// bad for the data that go `from` a leaf, or `to` it.
  enum class Way { both, from, to };

  Kind kind = Kind::port;
  Way way = Way::both;
  /// Flows meet it with their acknowledgements too.
  bool with_acks = false;
  /// An endpoint, a switch or a pod. For a host or a rail, one of its endpoints.
  uint32_t number = 0;
  fabric::Link link;

  bool is_an_end() const { return kind == Kind::port || kind == Kind::host; }
  /// No choice of path avoids it.
  bool holds_ports() const { return is_an_end() || kind == Kind::leaf || kind == Kind::rail; }
};

/// The runs of one flow with one label, and so on one path.
struct Case : Trial {
  std::vector<uint32_t> runs;
  std::vector<uint32_t> suspects;
};

/// The plain runs of some evidence, and all that could have spoilt them.
struct Cases {
  explicit Cases(const Evidence& evidence);

  std::vector<Case> all;
  std::vector<Suspect> suspects;
  /// By suspect.
  std::vector<std::vector<uint32_t>> cases_of;
};

}  // namespace rdmascope::judge
