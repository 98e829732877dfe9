// Moving subscribers to where a plan has room for them.
#pragma once

#include "cascade/survey.hpp"

namespace fanwire::cascade {

/// A node that may be asked to send subscribers away.
struct Source {
  Address address = {};
  bool urgent = false;  ///< They must go even if there is no room for them.
};

/// For each source, where its subscribers should go. Only the last tier is meant to have any, or
/// the origin if there is none. Those nodes keep all that they have unless they are over their
/// fan-out, since an even load is not worth a move. But an empty relay is sent one, which shows
/// whether it works.
[[nodiscard]] std::map<Address, std::vector<Quota>> balance(const Plan& plan, const Survey& survey,
                                                            const std::vector<Source>& sources);

}  // namespace fanwire::cascade
