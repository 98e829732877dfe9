-- Dissects fanwire's link protocol, on any UDP port. docs/link.md gives the format and the use.
local proto = Proto("fanwire", "fanwire link protocol")

local VERSION = 1
local HEADER_BYTES = 12
local TAG_BYTES = 16
local PROTECTED = 0x80

local function numbered(names, first)
  local values = {}
  for index, name in ipairs(names) do values[index - 1 + (first or 0)] = name end
  return values
end

local types = numbered {"reject", "hello", "cookie", "open", "reset", "data", "heartbeat", "ack",
  "ask", "close"}
local notices = numbered {"welcome", "event", "answer", "end", "progress", "standing"}
local asks = numbered {"subscribe", "query", "key change"}
local events = numbered {"subscribed", "caught up", "changed", "gap", "engine lost", "engine back",
  "stalled", "resumed", "end", "failed", "control"}
local positions = numbered {"now", "earliest", "sequence", "time", "snapshot", "source"}
local rejections = numbered {"other version", "wrong secret", "secret needed", "secret unwanted"}
local causes = numbered {"finished", "refused", "other stream", "forked", "behind", "backwards",
  "unknown stream", "unavailable", "history", "draining", "loop", "unreachable", "silent",
  "forgotten", "other version", "wrong secret", "secret needed", "secret unwanted",
  "large datagrams", "violation"}

-- Each field by its name, with its size if that is fixed.
local fields, sizes = {}, {}

local function declare(size, make, names, ...)
  for name in names:gmatch("%S+") do
    local label = name:gsub("[._]", " "):gsub("^%l", string.upper)
    fields[name], sizes[name] = make("fanwire." .. name, label, ...), size
  end
end

for name, values in pairs {type = types, notice = notices, ask = asks, event = events,
  position = positions, rejection = rejections, cause = causes} do
  declare(1, ProtoField.uint8, name, base.DEC, values)
end
declare(1, ProtoField.uint8, "version", base.DEC)
declare(1, ProtoField.bool, [[protected wants_ack wants_heartbeat probe_arrived cut_off leave
  add_keys prefixes has_aes uses_aes]])
declare(2, ProtoField.uint16, [[datagram_bytes window heartbeat_ms carried probe_bytes room
  address.port]], base.DEC)
declare(4, ProtoField.uint32, [[stamp sent_bytes echo_stamp echo_bytes held_us received_bytes
  needless_repairs key_id length hole.size bookmark.gaps bookmark.end_gaps]], base.DEC)
declare(4, ProtoField.uint32, "gap.cause", base.DEC,
  numbered({"feed", "removed", "damaged", "torn"}, 1))
declare(8, ProtoField.uint64, [[packet echo reset_packet number sent received last_seq first_seq
  start chunk asks_received hole.first seq event.seq position.value bookmark.next bookmark.end
  bookmark.snapshot_end bookmark.lag_from epoch.first_seq gap.first gap.count journal_bytes
  settled_seq holds_from]],
  base.DEC)
declare(8, ProtoField.int64, "event.time position.time first_time last_time settled_time", base.DEC)
declare(8, ProtoField.uint64, "id stream_id epoch node", base.HEX)
declare(4, ProtoField.ipv4, "address.host")
declare(8, ProtoField.absolute_time, "time", base.UTC)
declare(24, ProtoField.bytes, "ticket")
declare(32, ProtoField.bytes, "public_key asks_later")
declare(nil, ProtoField.bytes, "tag ciphertext payload part padding")
declare(nil, ProtoField.string, "key stream name question reason position.source note value")
declare(nil, ProtoField.none, "message")
proto.fields = fields

local malformed = ProtoExpert.new("fanwire.malformed", "Malformed", expert.group.MALFORMED,
  expert.severity.ERROR)
local nak = ProtoExpert.new("fanwire.nak", "Names missing datagrams", expert.group.SEQUENCE,
  expert.severity.NOTE)
proto.experts = {malformed, nak}

-- Walks a range. Reading past its end raises SHORT.
local SHORT = {}
local Reader = {}
Reader.__index = Reader

local function reader(range, tree)
  return setmetatable({range = range, tree = tree, at = 0, size = range:len()}, Reader)
end

function Reader:left() return self.size - self.at end

function Reader:take(size)
  if size > self:left() then error(SHORT) end
  self.at = self.at + size
  return size > 0 and self.range(self.at - size, size) or nil
end

function Reader:integer(size)
  return size > 0 and self:take(size):le_uint64() or UInt64(0)
end

function Reader:byte() return self:take(1):uint() end

function Reader:count()
  local value = 0
  for place = 0, 3 do
    local byte = self:byte()
    value = value + byte % 128 * 128 ^ place
    if byte < 128 then return math.floor(value) end
  end
  error(SHORT)
end

-- Adds the named fields in turn, and returns the last one's value.
function Reader:add(names)
  local value
  for name in names:gmatch("%S+") do
    local range = self:take(sizes[name] or self:count())
    if range then self.tree:add_le(fields[name], range) end
    if not sizes[name] then
      value = range and range:string() or ""
    elseif sizes[name] <= 8 then
      value = range:le_uint64():tonumber()
    end
  end
  return value
end

function Reader:add_bytes(name, size)
  if size > 0 then self.tree:add(fields[name], self:take(size)) end
end

function Reader:list(names)
  for _ = 1, self:count() do self:add(names) end
end

local BOOKMARK = [[stream_id epoch bookmark.next bookmark.gaps bookmark.end bookmark.end_gaps
  bookmark.snapshot_end bookmark.lag_from]]

local function notice(from)
  local kind = notices[from:add("notice")]
  if kind == "welcome" then
    from:add("stream_id first_seq last_seq first_time last_time journal_bytes")
    from:list("epoch epoch.first_seq")
    from:add("start")
    from:list("note value")
    from:list("node")
  elseif kind == "event" then
    kind = events[from:add("event")]
    from:add("event.seq event.time " .. BOOKMARK .. " reason")
    from:take(from:byte())
    if kind == "gap" then from:add("gap.cause gap.first gap.count") end
  elseif kind == "end" then
    kind = "end: " .. (causes[from:add("cause")] or "?")
    from:add("reason")
    from:list("address.host address.port")
    from:add("holds_from")
  elseif kind == "standing" then
    from:add("cut_off leave")
    from:list("address.host address.port")
    from:list("node")
    from:add("settled_time settled_seq")
  end
  return kind or "?"
end

local SKIP_BYTES = {[0] = 0, 1, 3, 8}
local TIME_BYTES = {[0] = 0, 2, 4, 8}
local key_texts = {}  -- By connection, and then by id.

function proto.init() key_texts = {} end

local function message(from, first, previous, texts)
  local start = from.at - 1
  local function bits(lowest, count) return math.floor(first / 2 ^ lowest) % 2 ^ count end
  previous.seq = previous.seq + 1 + from:integer(SKIP_BYTES[bits(0, 2)])
  previous.time = previous.time + from:integer(TIME_BYTES[bits(2, 2)])
  local key = from:integer(bits(4, 1) == 1 and 3 or 2):tonumber()
  local length = from:integer(bits(5, 1) == 1 and 3 or 1):tonumber()
  if bits(6, 1) == 1 then
    local text = from:take(from:byte())
    texts[key] = text and text:string(ENC_UTF_8) or ""
  end
  local head = from.range(start, from.at - start)
  local payload = from:take(math.min(length, from:left()))

  local tree = from.tree:add(fields.message, from.range(start, from.at - start))
  tree:append_text(" " .. tostring(previous.seq))
  tree:add(fields.seq, head, previous.seq)
  tree:add(fields.time, head, NSTime((previous.time / 1e9):tonumber(), (previous.time % 1e9):tonumber()))
  tree:add(fields.key_id, head, key)
  if texts[key] then tree:add(fields.key, head, texts[key]) end
  tree:add(fields.length, head, length)
  if payload then tree:add(payload:len() == length and fields.payload or fields.part, payload) end
end

-- Each of these dissects a body, and may return words for the Info column.
local bodies = {}

function bodies.reject(from) return rejections[from:add("rejection")] end
function bodies.hello(from) from:add("echo") end
function bodies.cookie(from) from:add("echo ticket public_key has_aes") end
function bodies.open(from)
  from:add("ticket public_key datagram_bytes window heartbeat_ms uses_aes")
end
function bodies.reset(from) from:add("reset_packet") end
function bodies.close(from) return notice(from) end

function bodies.data(from, id)
  local words = {string.format("%.0f", from:add("wants_ack stamp sent_bytes number"))}
  from:add_bytes("part", from:add("carried"))
  key_texts[id] = key_texts[id] or {}
  local previous, first_seq = {seq = UInt64(0), time = UInt64(0)}, nil
  while from:left() > 0 do
    local first = from:byte()
    if first == 0xFF then break end
    if first < 0x80 then
      message(from, first, previous, key_texts[id])
      first_seq = first_seq or previous.seq
    else
      local length = from:integer(4):tonumber()
      if length > from:left() then
        from:add_bytes("part", from:left())
      else
        table.insert(words, notice(reader(from:take(length), from.tree)))
      end
    end
  end
  if first_seq then
    table.insert(words, 2, "seq " .. tostring(first_seq) .. "-" .. tostring(previous.seq))
  end
  return table.concat(words, ", ")
end

function bodies.heartbeat(from)
  local sent = from:add("wants_ack stamp sent_bytes sent")
  from:add("probe_bytes last_seq")
  if from:byte() == 1 then from:add(BOOKMARK) end
  from:add("asks_received asks_later")
  notice(reader(from:take(from:count()), from.tree))
  return string.format("sent %.0f%s", sent, from:left() > 0 and ", probe" or "")
end

function bodies.ack(from)
  local number = from:add([[wants_heartbeat probe_arrived echo_stamp echo_bytes held_us
    received_bytes needless_repairs received]])
  local words = string.format("received %.0f", number)
  from:add("room")
  if from:left() > 0 then
    from.tree:add_proto_expert_info(nak)
    words = words .. ", NAK"
  end
  while from:left() > 0 do
    local hole = from:take(4)
    local first, size = number + hole(0, 2):le_uint(), hole(2, 2):le_uint()
    from.tree:add(fields["hole.first"], hole, UInt64(0) + first)
    from.tree:add(fields["hole.size"], hole, size)
    number = first + size
  end
  return words
end

function bodies.ask(from)
  local kind
  if from:add("chunk") == 0 then
    from:take(4)
    kind = asks[from:add("ask")]
    -- A long one goes on in the next chunk.
    pcall(from.add, from, kind == "query" and "stream question"
      or "stream name position position.value position.time position.source")
  end
  from:add_bytes("part", from:left())
  return kind
end

local function datagram(range, root)
  local tree = root:add(proto, range)
  local from = reader(range, tree)
  from:take(2)
  local version = from:add("version")
  local flagged = from:take(1)
  local protected, number = flagged:uint() >= PROTECTED, flagged:uint() % PROTECTED
  tree:add(fields.type, flagged, number)
  tree:add(fields.protected, flagged, protected and 1 or 0)
  from:add("id")
  local kind = types[number] or "unknown"
  if version ~= VERSION and kind ~= "reject" then return kind .. " of version " .. version end

  local sound, words = pcall(function()
    local in_session = number >= 5
    if in_session then from:add("packet") end
    if protected then from.size = from.size - TAG_BYTES end
    local found
    if protected and in_session then
      from:add_bytes("ciphertext", from:left())
      found = "(encrypted)"
    else
      found = bodies[kind](from, range(4, 8):bytes():tohex())
      from:add_bytes("padding", from:left())
    end
    if protected then tree:add(fields.tag, range(from.size, TAG_BYTES)) end
    return found
  end)
  if not sound then
    tree:add_proto_expert_info(malformed)
    words = "(malformed)"
  end
  return words and kind .. " " .. words or kind
end

-- A capture on either host shows datagrams that the kernel sends or receives together as one. They
-- are of equal size but for the last, and each begins with a header.
local function segment_bytes(bytes)
  local mark, size = bytes:sub(1, 3), #bytes
  local function repeats(stride)
    for at = stride, size - 1, stride do
      if bytes:sub(at + 1, at + 3) ~= mark or size - at <= HEADER_BYTES then return false end
    end
    return true
  end
  local found = bytes:find(mark, HEADER_BYTES + 1, true)
  while found do
    if bytes:sub(found + 4, found + 11) == bytes:sub(5, 12) and repeats(found - 1) then
      return found - 1
    end
    found = bytes:find(mark, found + 1, true)
  end
  return size
end

function proto.dissector(buffer, packet, root)
  local size = buffer:len()
  if size <= HEADER_BYTES or buffer:raw(0, 2) ~= "FW" then return 0 end
  local stride, summaries = segment_bytes(buffer:raw(0, size)), {}
  for at = 0, size - 1, stride do
    table.insert(summaries, datagram(buffer(at, math.min(stride, size - at)), root))
  end
  packet.cols.protocol = "fanwire"
  packet.cols.info = table.concat(summaries, "; ")
  return size
end

proto:register_heuristic("udp", function(buffer, packet, root)
  if buffer:len() <= HEADER_BYTES or not types[buffer(3, 1):uint() % PROTECTED]
    or proto.dissector(buffer, packet, root) == 0 then
    return false
  end
  -- Or else a protocol that owns the port's number, as AFS does 7000, would take some datagrams.
  packet.conversation = proto
  return true
end)
DissectorTable.get("udp.port"):add_for_decode_as(proto)
