-- Wireshark's view of docs/protocol.md.
local tern = Proto("tern", "Tern")

local HEADER, CRC, TAG, GREETING, RECORD = 32, 4, 16, 32, 8
local SEALED, PIECE = 0x08, 0x20
local FRAME_TYPES = {
  "data", "ack", "close", "reset", "probe",
  [16] = "hello", [17] = "challenge", [18] = "welcome", [19] = "refuse",
}

-- The numbers of 8 bytes that start each kind of record.
local ENVELOPE = { "subject", "detail", "ticket" }
local RECORDS = {
  { "message", { "tag" } },
  { "tagged", ENVELOPE }, { "active", ENVELOPE }, { "call", ENVELOPE },
  { "put", ENVELOPE }, { "get", ENVELOPE }, { "atomic", ENVELOPE },
  { "part" }, { "abort" }, { "stream" }, { "stream end" },
  { "pull", { "ticket", "receiver_ticket", "length" } },
  { "fragment", { "ticket", "offset" } },
  { "result", { "ticket", "length" } },
  { "grant" }, { "credit request" }, { "recall" }, { "return" }, { "stream grant" },
}
local RECORD_TYPES = {}
for number, kind in ipairs(RECORDS) do
  RECORD_TYPES[number] = kind[1]
end

local fields = {}
local all_fields = {}

local function declare(name, constructor, ...)
  local label = name:gsub(".*%.", ""):gsub("_", " ")
  fields[name] = constructor("tern." .. name, label, ...)
  table.insert(all_fields, fields[name])
end

local INTEGERS = { ProtoField.uint8, ProtoField.uint16, [4] = ProtoField.uint32, [8] = ProtoField.uint64 }

-- Takes { name, bytes, base, value names } for consecutive fields.
local function layout(entries)
  for _, entry in ipairs(entries) do
    declare(entry[1], INTEGERS[entry[2]], entry[3] or base.DEC, entry[4])
  end
  return function(tree, range)
    local at = 0
    for _, entry in ipairs(entries) do
      tree:add_le(fields[entry[1]], range(at, entry[2]))
      at = at + entry[2]
    end
  end
end

local add_header = layout {
  { "version", 1 }, { "type", 1, base.DEC, FRAME_TYPES }, { "flags", 1, base.HEX },
  { "paths", 1, base.HEX }, { "length", 2 }, { "ack_delay", 2 }, { "connection", 8, base.HEX },
  { "sequence", 4 }, { "ack", 4 }, { "counter", 4 }, { "echo", 4 },
}
local add_greeting = layout {
  { "greeting.lowest_version", 1 }, { "greeting.highest_version", 1 },
  { "greeting.refusal", 1, base.DEC, { [0] = "none", "no common version", "no room", "not the same secret" } },
  { "greeting.link_flags", 1, base.HEX }, { "greeting.features", 4, base.HEX },
  { "greeting.connection", 8, base.HEX }, { "greeting.cookie", 8, base.HEX },
  { "greeting.largest_frame", 2 }, { "greeting.window", 2 }, { "greeting.queue", 2 },
  { "greeting.queue_target_us", 2 },
}
local add_record_header = layout {
  { "record.type", 1, base.DEC, RECORD_TYPES }, { "record.flags", 1, base.HEX },
  { "record.size", 2 }, { "record.word", 4 },
}
local add_range = layout { { "range.first", 2 }, { "range.end", 2 } }
local add_piece = layout { { "piece.offset", 2 }, { "piece.total", 2 } }
local add_reason = layout { { "close_reason", 1, base.DEC, { [0] = "normal", "protocol error" } } }

local FLAGS = { ack_requested = 0x01, ack_partial = 0x02, marked = 0x04, sealed = SEALED, piece = PIECE, no_echo = 0x40 }
local FLAG_ORDER = { "ack_requested", "ack_partial", "marked", "sealed", "piece", "no_echo" }
for _, name in ipairs(FLAG_ORDER) do
  declare("flags." .. name, ProtoField.bool, 8, nil, FLAGS[name])
end
for _, name in ipairs { "tag", "subject", "detail", "ticket", "receiver_ticket", "offset", "length" } do
  declare("record." .. name, ProtoField.uint64, base.DEC)
end
declare("record.header_length", ProtoField.uint16, base.DEC)
declare("record.data", ProtoField.bytes)
declare("rest", ProtoField.bytes)
declare("crc", ProtoField.uint32, base.HEX)
declare("auth_tag", ProtoField.bytes)
tern.fields = all_fields

local malformed = ProtoExpert.new("tern.malformed", "Malformed frame", expert.group.MALFORMED, expert.severity.ERROR)
tern.experts = { malformed }

local function add_rest(tree, field, range, from)
  if from < range:len() then
    tree:add(fields[field], range(from))
  end
end

local function fixed_size(kind)
  return RECORD + 8 * #(kind[2] or {}) + (kind[2] == ENVELOPE and 8 or 0)
end

local function add_record(tree, record, kind)
  local item = tree:add(record, "Record: " .. kind[1])
  add_record_header(item, record)
  for place, name in ipairs(kind[2] or {}) do
    item:add_le(fields["record." .. name], record(8 * place, 8))
  end
  if kind[2] == ENVELOPE then
    item:add_le(fields["record.length"], record(32, 6))
    item:add_le(fields["record.header_length"], record(38, 2))
  end
  add_rest(item, "record.data", record, fixed_size(kind))
end

-- These return words for the Info column, or nil if the body is malformed.

local function add_records(tree, body)
  local at, count, first = 0, 0, ""
  while at < body:len() do
    local kind = body:len() - at >= RECORD and RECORDS[body(at, 1):uint()]
    local size = kind and body(at + 2, 2):le_uint()
    if not kind or size < fixed_size(kind) or size > body:len() - at then
      return nil
    end
    add_record(tree, body(at, size), kind)
    first = count == 0 and kind[1] or first
    at, count = at + size, count + 1
  end
  return count > 1 and first .. " and " .. (count - 1) .. " more" or first
end

local function add_body(tree, body, name, flags)
  local size, used = body:len(), 0
  if bit.band(flags, SEALED) ~= 0 then
    add_rest(tree, "rest", body, 0)
    return "sealed"
  elseif name == "data" and bit.band(flags, PIECE) == 0 then
    return add_records(tree, body)
  elseif name == "ack" then
    for at = 0, size - 4, 4 do
      add_range(tree, body(at, 4))
    end
    return size % 4 == 0 and "" or nil
  elseif name ~= "reset" and name ~= "probe" then
    local add = name == "data" and add_piece or name == "close" and add_reason or add_greeting
    used = name == "data" and 4 or name == "close" and 1 or GREETING
    if size < used then
      return nil
    end
    add(tree, body)
  end
  add_rest(tree, "rest", body, used)
  return ""
end

-- The length of the frame at the start of `buffer`, if it looks like one.
local function frame_length(buffer, room)
  if buffer:len() < HEADER or buffer(0, 1):uint() ~= 1 or not FRAME_TYPES[buffer(1, 1):uint()] then
    return nil
  end
  local length = buffer(4, 2):le_uint()
  local trailer = bit.band(buffer(2, 1):uint(), SEALED) ~= 0 and TAG or CRC
  return length >= HEADER + trailer and length <= room and length or nil, trailer
end

local function add_frame(tree, frame, length, trailer)
  local item = tree:add(tern, frame)
  local name, flags = FRAME_TYPES[frame(1, 1):uint()], frame(2, 1):uint()
  add_header(item, frame)
  for _, flag in ipairs(FLAG_ORDER) do
    item:add(fields["flags." .. flag], frame(2, 1))
  end
  local said = "cut short"
  if frame:len() == length then
    said = add_body(item, frame(HEADER, length - HEADER - trailer), name, flags)
    item:add_le(fields[trailer == TAG and "auth_tag" or "crc"], frame(length - trailer))
  end
  if not said then
    item:add_proto_expert_info(malformed)
  end
  return string.format("%s seq=%.0f ack=%.0f %s", name, frame(16, 4):le_uint(), frame(20, 4):le_uint(), said or "malformed")
end

-- A capture on the kernel's side can hold a whole segmentation-offload batch in one datagram.
function tern.dissector(buffer, info, tree)
  local at, frames, summary = 0, 0, nil
  while at < buffer:len() do
    local length, trailer = frame_length(buffer(at), buffer:reported_len() - at)
    if not length then
      break
    end
    local said = add_frame(tree, buffer(at, math.min(length, buffer:len() - at)), length, trailer)
    at, frames, summary = at + length, frames + 1, summary or said
  end
  if frames > 0 then
    info.cols.protocol = "Tern"
    info.cols.info = summary .. (frames > 1 and " (first of " .. frames .. " frames)" or "")
  end
  return math.min(at, buffer:len())
end

DissectorTable.get("udp.port"):add(8376, tern)
tern:register_heuristic("udp", function(buffer, info, tree)
  return tern.dissector:call(buffer, info, tree) > 0
end)
