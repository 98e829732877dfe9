// Puts a feed's messages in the journal, with the records that let a later engine resume it.
#pragma once

#include "feed/protocols.hpp"
#include "feed/sessions.hpp"
#include "feed/tally.hpp"

namespace fanwire::feed {

/// A call that fails can be made again.
class FeedWriter {
 public:
  struct Source {
    std::string_view name;
    std::uint64_t next_number = 1;
    Transport transport = Transport::mold;
    std::string_view locate_scope;  // ITCH locates are forgotten when it changes.
  };

  /// Notes at once that the stream carries a feed, as subscribers may come before its first packet.
  /// A `custom` decoder takes the place of the built-in ones.
  FeedWriter(Stream& stream, Log log, std::unique_ptr<Decoder> custom = nullptr);

  [[nodiscard]] Stream& stream() const noexcept { return stream_; }
  [[nodiscard]] Tally& tally() noexcept { return tally_; }
  /// The name of the source that messages now count towards. Empty until `begin` succeeds.
  [[nodiscard]] const std::string& source() const noexcept { return source_; }
  /// Empty if there is no custom decoder.
  [[nodiscard]] std::string_view custom_name() const { return custom_ ? custom_->name() : ""; }

  /// False unless the datagram is exactly one packet that a decoder knows.
  [[nodiscard]] bool parse(Bytes datagram, Packet& packet) const;
  /// Null for a session that an earlier engine took with other decoders.
  [[nodiscard]] Decoder* decoder_of(Transport transport) noexcept;

  /// A batch that leaves the stream's time as it is, until the caller sets it.
  [[nodiscard, gnu::always_inline]] Batch untimed_batch() const {
    return stream_.batch(stream_.last_time());
  }

  /// Must precede a source's messages.
  Status begin(const Source& source);
  /// The same, unless the session is the source already.
  Status resume(Session& session);

  [[gnu::always_inline]] Status write_itch(Batch& batch, Bytes message) noexcept {
    return mold_.write_message(batch, message);
  }

  /// Writes a packet that is next, and takes each message that it writes off the front.
  Status write(Session& session, Packet& packet, TimeNs time);
  /// Gives up on the numbers before this one.
  Status skip_to(Session& session, std::uint64_t number);
  /// Brings the session's note up to date.
  Status save(const Session& session);
  /// For one that was recovered, so that a run with nothing new writes nothing.
  void assume_saved(const Session& session) { session.write_note(saved_note_); }
  /// Notes that the stream has all of a session that has ended, or takes that back if it goes on.
  /// `on_end` is called for the first.
  Status note_end(Session& session, const std::function<void()>& on_end);

 private:
  Status announce();
  /// Journals `note_value_` under the name of a prefix, a session and a suffix.
  Status note(std::string_view prefix, const Session& session, std::string_view suffix = {});

  Stream& stream_;
  Tally tally_;
  DecoderOf<MoldProtocol> mold_;
  DecoderOf<IexProtocol> iex_{IexProtocol()};
  std::unique_ptr<Decoder> custom_;
  std::string source_;
  bool announced_;
  // These keep their room, so that a gap allocates nothing.
  std::string note_name_;
  std::string note_value_;
  std::string saved_note_;
};

}  // namespace fanwire::feed
