// fanwire relay: joins the pool, and carries whichever streams the planner gives it.
#include "cascade/commands.hpp"
#include "hosting.hpp"

namespace fanwire::cli {
namespace {

class RelayCommand final : public Command {
 public:
  void declare(Options& options) override {
    // Nobody looks after a pool's disks, and older history is asked of the origin.
    StreamOptions& journal = hosting_.config().carried;
    journal.retain.bytes = std::uint64_t{1} << 30;
    hosting_.declare(options, NodeArguments::Role::relay);
    declare_journal(options, journal);
  }

  Exit run(const std::filesystem::path& dir) override { return hosting_.run(dir); }

 private:
  Hosting hosting_;
};

}  // namespace

std::unique_ptr<Command> make_relay() { return std::make_unique<RelayCommand>(); }

}  // namespace fanwire::cli
