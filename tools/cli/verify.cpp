// fanwire verify: checks and digests a journal, and compares it with another copy.
#include "commands.hpp"
#include "comparison.hpp"
#include "escape.hpp"
#include "json_line.hpp"
#include "output.hpp"
#include "remote_arguments.hpp"
#include "selection.hpp"
#include "wording.hpp"

namespace fanwire::cli {
namespace {

using Findings = Audit::Findings;

/// Another copy of the stream.
struct Elsewhere {
  std::string name;
  std::string address = {};  ///< Empty for a folder.
};

Elsewhere parse_copy(std::string_view text) {
  if (text.empty()) throw UsageError("the folder's name is empty");
  const std::size_t colon = text.rfind(':');
  std::error_code unreadable;
  const bool is_address = colon != std::string_view::npos && is_digits(text.substr(colon + 1)) &&
                          text.find('/') == std::string_view::npos &&
                          !std::filesystem::exists(text, unreadable);
  return {std::string(text), is_address ? parse_peer(text) : ""};
}

std::string_view name_of(Gap::Cause cause) {
  switch (cause) {
    case Gap::Cause::feed:
      return "feed";
    case Gap::Cause::removed:
      return "removed";
    case Gap::Cause::damaged:
      return "damaged";
    case Gap::Cause::torn:
      return "torn";
  }
  return "unknown";
}

Json as_json(const Findings& findings) {
  Json object{{"messages", findings.receipt.messages}};
  object.update(ends_as_json(findings.receipt));
  object["digest"] = findings.receipt.digest.hex();
  object["gap_count"] = findings.gap_count;
  object["gaps"] = Json::array();
  for (const Gap& gap : findings.gaps) {
    object["gaps"].push_back(
        {{"cause", name_of(gap.cause)}, {"first", gap.first}, {"count", gap.count}});
  }
  object["ends_before"] = findings.ends_before ? Json(*findings.ends_before) : Json();
  return object;
}

std::string as_text(const Findings& findings) {
  const Receipt& receipt = findings.receipt;
  std::string text = receipt.messages == 0 ? "" : ends_as_text(receipt);
  text += fmt::format("messages  {}\ndigest    {}\n", receipt.messages, receipt.digest.hex());
  if (findings.gap_count != 0) text += fmt::format("gaps      {}\n", findings.gap_count);
  return text;
}

class Verify final : public Command {
 public:
  void declare(Options& options) override {
    options.stream(stream_);
    selection_.declare(options, "earliest", "end");
    options.value("--against DIR|HOST:PORT", against_, parse_copy,
                  "Find where the copy under another --dir, or served there, first differs");
    options.flag("--json", json_, "Print one JSON object");
    link_.declare(options);
  }

  Exit run(const std::filesystem::path& dir) override {
    refuse_same_copy(dir);
    open_other_host();
    SubscribeOptions part{.from = Position::earliest(), .name = "verify", .dir = dir};
    selection_.resolve_keys(part);
    selection_.resolve_range(stream_, part);
    refuse_backwards(part.from, part.until);
    mend_indexes(dir);
    const bool ok = against_ ? check_both(part) : check_one(part);
    return ok ? Exit::done : Exit::incomplete;
  }

 private:
  void refuse_same_copy(const std::filesystem::path& dir) const {
    if (!against_ || !against_->address.empty()) return;
    const std::filesystem::path other = against_->name;
    std::error_code absent;
    if (equivalent(dir / stream_, other / stream_, absent) ||
        equivalent(dir / stream_, other, absent)) {
      throw UsageError(fmt::format("--against {} is this same copy of {}, not another",
                                   quote(against_->name), stream_));
    }
  }

  void open_other_host() {
    if (!against_ || against_->address.empty()) return link_.refuse_without("--against HOST:PORT");
    ConnectOptions options = link_.open();
    options.stay = true;
    remote_ = connect({against_->address}, options);
  }

  void mend_indexes(const std::filesystem::path& dir) {
    indexes_ = check_indexes(stream_, dir);
    if (indexes_.rebuilt != 0) {
      report(fmt::format("missing or damaged indexes rebuilt: {}", indexes_.rebuilt));
    }
    if (indexes_.left != 0) {
      report(
          fmt::format("missing or damaged indexes that cannot be written here: {}; "
                      "reading does without them",
                      indexes_.left));
    }
  }

  [[nodiscard]] bool check_one(const SubscribeOptions& part) const {
    Audit audit(stream_, part, "");
    const Findings& findings = audit.finish();
    const bool ok = findings.is_whole();
    conclude(json_ ? json_line(summary(ok, findings)) : as_text(findings));
    return ok;
  }

  [[nodiscard]] bool check_both(SubscribeOptions part) const {
    Copy one(stream_, part, part.dir);
    part.remote = remote_;
    if (!remote_) part.dir = against_->name;
    Copy other(stream_, part, against_->name);
    const std::vector<Difference> differences = compare(one, other);
    const Findings& ours = one.audit.finish();
    const Findings& theirs = other.audit.finish();
    for (const Difference& difference : differences) report(difference.text);
    const bool ok = differences.empty() && ours.is_whole() && theirs.is_whole();

    if (!json_) {
      conclude(fmt::format(
          "{}\nagainst   {}\n{}\n{}\n", as_text(ours), escape(other.name), as_text(theirs),
          differences.empty() ? "the copies agree"
                              : fmt::format("the copies first differ at sequence {}",
                                            differences.front().first_seq)));
      return ok;
    }
    Json object = summary(ok, ours);
    object["against"] = as_json(theirs);
    object["differences"] = Json::array();
    for (const Difference& difference : differences) {
      object["differences"].push_back({{"kind", difference.kind},
                                       {"first_seq", difference.first_seq},
                                       {"last_seq", difference.last_seq},
                                       {"text", difference.text}});
    }
    conclude(json_line(object));
    return ok;
  }

  [[nodiscard]] Json summary(bool ok, const Findings& findings) const {
    Json object{{"ok", ok}};
    object.update(as_json(findings));
    object["indexes"] = {
        {"sound", indexes_.sound}, {"rebuilt", indexes_.rebuilt}, {"left", indexes_.left}};
    return object;
  }

  /// The verdict stands whether or not anyone reads this.
  static void conclude(std::string_view text) {
    try {
      print(text);
    } catch (const OutputClosed&) {
      return;
    }
  }

  std::string stream_;
  Selection selection_;
  std::optional<Elsewhere> against_;
  LinkArguments link_;
  std::shared_ptr<Remote> remote_;
  bool json_ = false;
  IndexCheck indexes_;
};

}  // namespace

std::unique_ptr<Command> make_verify() { return std::make_unique<Verify>(); }

}  // namespace fanwire::cli
