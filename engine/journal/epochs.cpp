#include "journal/epochs.hpp"

#include "base/error.hpp"

namespace fanwire::journal {

Mark carry_over(Mark mark, std::uint64_t id, std::span<const Epoch> epochs) {
  const auto own = std::find_if(epochs.begin(), epochs.end(),
                                [&](const Epoch& epoch) { return epoch.id == id; });
  if (own == epochs.end()) base::fail("is of epoch {:016x}, which this journal has not had", id);
  for (const Epoch& later : std::span(own + 1, epochs.end())) {
    if (mark.sequence > later.first_seq) {
      base::fail(
          "had passed sequence {}, but that history was cut after sequence {} (a power cut or a "
          "torn journal), and epoch {:016x} uses the later sequences for other messages",
          mark.sequence - 1, later.first_seq - 1, later.id);
    }
    // The cut may have taken control records just before the fork.
    if (mark.sequence == later.first_seq) mark.place = 0;
  }
  return mark;
}

}  // namespace fanwire::journal
