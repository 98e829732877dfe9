// fanwire doctor: checks a host's tuning, and changes nothing.
#include <algorithm>

#include "commands.hpp"
#include "doctor/checks.hpp"
#include "escape.hpp"
#include "json_line.hpp"
#include "lists.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace doctor {
namespace {

std::string_view word_for(Verdict verdict) {
  return verdict == Verdict::ok ? "ok" : (verdict == Verdict::note ? "note" : "warn");
}

std::ptrdiff_t warnings(const Report& report) {
  return std::ranges::count(report.findings, Verdict::warn, &Finding::verdict);
}

std::string to_json(const Report& report) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back({{"check", finding.check},
                        {"verdict", word_for(finding.verdict)},
                        {"text", finding.text},
                        {"fix", text_or_null(finding.fix)}});
  }
  return json_line(
      {{"cpus", report.cpus}, {"warnings", warnings(report)}, {"findings", std::move(findings)}});
}

std::string to_text(const Report& report) {
  std::string text =
      fmt::format("CPUs to spin on: {} (--cpu names others)\n\n", list_text(report.cpus));
  constexpr std::string_view row = "{:5} {:15} {}\n";
  for (const Finding& finding : report.findings) {
    text += fmt::format(row, word_for(finding.verdict), finding.check, escape(finding.text));
    if (!finding.fix.empty()) text += fmt::format(row, "", "", "fix: " + escape(finding.fix));
  }
  return text + fmt::format("\nwarnings: {}. Nothing was changed.\n", warnings(report));
}

class Doctor final : public Command {
 public:
  void declare(Options& options) override {
    add_cpu_list(options, "--cpu N,...", cpus_,
                 "The CPUs of the sequencer and spinning subscribers (default: the isolated ones)");
    options.text("--nic DEVICE", nic_, "The NIC, as serve takes it, or an interface's name");
    options.text("--root DIR", root_, "Read DIR/sys and DIR/proc: a host's mounts, or a copy");
    options.flag("--strict", strict_, "Exit with 1 if there is a warning");
    options.flag("--json", json_, "Print one JSON object");
  }

  Exit run(const std::filesystem::path& dir) override {
    const Machine machine(root_);
    std::filesystem::path place = absolute(dir).lexically_normal();
    if (machine.is_this_host()) {
      std::error_code closed;
      if (auto real = weakly_canonical(place, closed); !closed) place = std::move(real);
    }
    const Report found = examine(machine, {{cpus_.begin(), cpus_.end()}, nic_, place});
    print(json_ ? to_json(found) : to_text(found));
    return strict_ && warnings(found) != 0 ? Exit::failed : Exit::done;
  }

 private:
  std::vector<unsigned> cpus_;
  std::string nic_;
  std::filesystem::path root_ = "/";
  bool strict_ = false;
  bool json_ = false;
};

}  // namespace
}  // namespace doctor

std::unique_ptr<Command> make_doctor() { return std::make_unique<doctor::Doctor>(); }

}  // namespace fanwire::cli
